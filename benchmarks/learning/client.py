"""Plays a Gymnasium id for the server that launched it: `client.py ID SEED`."""

import os
import sys

import gymnasium as gym
from paceline_client import play

if __name__ == "__main__":
    play(gym.make(sys.argv[1]), seed=1000 * int(sys.argv[2]) + int(os.environ["PACELINE_COPY"]))
