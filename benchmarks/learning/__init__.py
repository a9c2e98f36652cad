"""Whether the algorithms, their defaults and their options learn what they should."""
