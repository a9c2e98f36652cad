"""Training several seeds at once, each in a process of its own."""
