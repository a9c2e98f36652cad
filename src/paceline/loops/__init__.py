"""The compiled loops that join a learner to its environments."""
