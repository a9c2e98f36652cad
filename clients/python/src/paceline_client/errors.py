"""What a server can say instead of answering."""


class Refused(ValueError):
    """The server found a mistake, which the message names, and has closed the connection."""


class RunOver(Exception):
    """The run has ended. A `with Client(...)` block takes this as its normal end."""
