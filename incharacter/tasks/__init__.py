"""Data sets: readers, downloads and teachers."""
