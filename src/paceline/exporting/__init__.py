"""A policy's traced code as one graph of operations, and the files that hold it."""
