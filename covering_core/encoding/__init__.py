"""From a typed table to the matrix that covers see, by an encoder for each column."""
