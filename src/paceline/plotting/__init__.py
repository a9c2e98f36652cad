"""Learning curves from run folders. Nothing here imports JAX."""
