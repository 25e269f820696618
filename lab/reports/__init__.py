"""Show results: tables, plots and the report."""
