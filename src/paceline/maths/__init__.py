"""Small pure functions: returns, distributions, running moments and solvers."""
