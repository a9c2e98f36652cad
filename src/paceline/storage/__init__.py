"""Files that survive a crash, on a disk or behind an fsspec URL."""
