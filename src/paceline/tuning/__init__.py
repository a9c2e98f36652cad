"""Searching for the settings that suit an environment."""
