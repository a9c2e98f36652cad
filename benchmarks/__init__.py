"""Measurements of speed and of learning. Run each from the root of the repository."""
