"""Readers for lines, JSON and tables, and atomic file writes."""
