"""From the name of an environment to many copies of it that step together."""
