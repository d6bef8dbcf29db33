"""The training recipes that produce the weights of the zoo's models."""
