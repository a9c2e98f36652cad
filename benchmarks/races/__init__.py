"""Time until training reaches a score, against peers on their own best-known settings."""
