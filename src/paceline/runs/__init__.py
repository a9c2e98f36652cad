"""What a run reads and leaves behind: its configuration, its folder and its progress."""
