"""Criteria over a world's tables and history, and the gates that show a task is sound."""
