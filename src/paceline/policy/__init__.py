"""A trained policy, and the file that holds it."""
