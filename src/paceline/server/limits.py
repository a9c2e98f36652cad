"""What a client may ask of the server. Each is checked before anything is allocated for it."""

from paceline.core.errors import UsageError

CONNECTIONS = 512
LANES = 4096  # agents that are in an episode, over all connections
HELLO_BYTES = 2**20  # of the first message, which comes before the token is checked
MESSAGE_BYTES = 32 * 2**20
NESTING = 8  # of Dict and Tuple spaces, and the axes of an array
LEAVES = 256  # of one space
OBSERVATION_SIZE = 2**20  # numbers; a discrete one counts once for each of its values
ACTION_SIZE = 2**16
MAGNITUDE = 1e15  # of a number, so that sums of squares stay finite in float32
METRICS = 64
NAME_LENGTH = 64  # of an agent or a metric
SECONDS_TO_FINISH = 30  # a message that has begun, or the greeting


class Refused(UsageError):
    """A client's mistake. It is told, and nothing of the message is used."""
