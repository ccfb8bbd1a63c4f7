"""From scores to error rates, plots and the report."""
