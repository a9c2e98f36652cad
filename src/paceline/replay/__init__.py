"""Stored experience, and the ways of drawing from it."""
