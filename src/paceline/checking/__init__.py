"""Finding the mistakes in an environment that would ruin training."""
