"""What a run means, worked out from its file: criteria, traces, metrics and statistics."""
