"""Kills, signals and long runs, on real processes."""
