"""Finding, by experiment, the reply or result that made a run go wrong."""
