"""Natural language inference: the models, and the checker built on them."""
