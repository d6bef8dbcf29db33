"""Data types, errors, limits, text functions, caches and progress bars."""
