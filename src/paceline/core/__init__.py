"""Types, spaces, settings and errors that every layer shares. Nothing here imports JAX."""
