"""Reports, and their HTML pages, plots, intervals and provenance."""
