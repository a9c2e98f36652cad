"""One run on many processes or machines. Ray starts them, places them and carries their data."""
