"""From the user's cells to the matrix and class codes that parts see."""
