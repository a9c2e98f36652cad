"""Ways for a deterministic policy to try something else."""
