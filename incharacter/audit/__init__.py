"""Check every bot turn in chat logs."""
