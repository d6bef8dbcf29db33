"""The model registry, the packaged entries and hub downloads."""
