"""What each feature costs at one size and at larger ones."""
