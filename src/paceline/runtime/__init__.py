"""How this process runs XLA: its threads and its compilation cache."""
