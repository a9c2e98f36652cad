"""What a cluster gains, and what its traffic costs."""
