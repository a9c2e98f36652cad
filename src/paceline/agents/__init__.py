"""The algorithms, one to a file, and the interface that they implement."""
