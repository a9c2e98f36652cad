"""A simulator that owns its main loop: keep a room at 21 degrees. Replace it with your own."""

import random

from paceline_client import Client

OBSERVATIONS = {"box": {"shape": [2]}}  # the temperatures inside and outside
ACTIONS = {"discrete": 3}  # cool, rest or heat
MINUTES = 50

# With no address, the client takes the one that --launch gives it, or 127.0.0.1:7000.
with Client(None, OBSERVATIONS, ACTIONS) as agent:
    while True:  # the block ends when the run does
        inside, outside, minute = random.uniform(15, 27), random.uniform(10, 32), 0
        action = agent.start([inside, outside])
        while action is not None:
            inside += 0.03 * (outside - inside) + 0.8 * (action - 1)
            minute += 1
            comfort = max(0.0, 1 - abs(inside - 21) / 3)
            # Time running out is a truncation. `terminated` is for when the task itself ends.
            action = agent.step([inside, outside], comfort, truncated=minute == MINUTES)
        agent.log(final_temperature=inside)
