"""Steady-state training speed of Paceline against its fastest peers, at equal settings."""
