"""Encoders, memory and heads, each built from the spaces of an environment."""
