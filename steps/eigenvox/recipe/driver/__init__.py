"""The process behind `stage` and `each` in run.sh."""
