"""File formats in, and predictions out. It is given a schema, and never a model."""
