"""The sources of candidate replies, and their search indexes."""
