"""The criteria of a task, and the grader that applies them."""
