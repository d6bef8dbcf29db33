"""Readers for dialogue files and chat logs."""
