"""How unlike the training rows a row is. It is covered when its novelty is at most 1."""
