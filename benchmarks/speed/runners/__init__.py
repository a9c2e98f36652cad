"""One script per library, each run by the interpreter that has that library."""
