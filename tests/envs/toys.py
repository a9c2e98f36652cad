"""Small Gymnasium environments. Workers import this module, so it must not import JAX."""

import ctypes
import os
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Count(gym.Env):
    """Observes its step count and pays `reward` a step. Without a `length` it never ends."""

    observation_space = Box(-np.inf, np.inf, (1,))
    action_space = Discrete(2)

    def __init__(self, length=3, reward=1.0):
        self.length, self.reward = length, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), self.info()

    def step(self, action):
        self.count += 1
        return self.observe(), self.reward, self.count == self.length, False, self.info()

    def observe(self):
        return np.float32([self.count])

    def info(self):
        return {}


class Walk(Count):
    """Steps left or right until it is 2 from home, or is cut off after 5 steps."""

    def step(self, action):
        self.count += 2 * int(action) - 1
        self.age += 1
        return self.observe(), float(self.count), abs(self.count) == 2, self.age == 5, {}

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return super().reset(seed=seed)


class Draw(Count):
    def observe(self):
        return np.float32([self.np_random.random()])


class GlobalDraw(Count):
    def __init__(self):
        super().__init__()
        self.offset = np.random.random()

    def observe(self):
        return np.float32([self.offset + np.random.random() + random.random()])


class Far(Count):
    def observe(self):
        return np.float32([1000 + self.np_random.uniform(-1, 1)])


class OneArray(Count):
    def __init__(self, size=1):
        super().__init__()
        self.observation_space = Box(0, 3, (size,))
        self.array = np.zeros(size, np.float32)

    def observe(self):
        self.array[:] = self.count
        return self.array


class Shuffled(Count):
    observation_space = Dict([("b", Box(-9, 9, (1,))), ("a", Box(-9, 9, (1,)))])

    def observe(self):
        entries = [("a", np.float32([self.count])), ("b", np.float32([-self.count]))]
        return dict(entries[:: 1 if self.count % 2 else -1])


class Masked(Count):
    """Allows only the action that equals its step count."""

    action_space = Discrete(4)

    def allowed(self):
        return (np.arange(4) == self.count).astype(np.int8)

    def step(self, action):
        if action != self.count:
            raise ValueError("a masked action")
        return super().step(action)


class MaskInInfo(Masked):
    def info(self):
        return {"action_mask": self.allowed()}


class MaskInObservation(Masked):
    observation_space = Dict({"action_mask": Box(0, 1, (4,), np.int8)})

    def observe(self):
        return {"action_mask": self.allowed()}


class MaskByMethod(Masked):
    def action_masks(self):
        return self.allowed()


class Process(Count):
    """Observes its process's id, and whether that has imported JAX."""

    observation_space = Box(0, np.inf, (2,))

    def observe(self):
        return np.float32([os.getpid(), "jax" in sys.modules])


class Database(Count):
    """A connection of sqlite3 raises on any thread but the one that made it."""

    def __init__(self):
        super().__init__()
        self.connection = sqlite3.connect(":memory:")

    def observe(self):
        return np.float32(self.connection.execute("select ?", (self.count,)).fetchone())

    def close(self):
        self.connection.close()


class Closing(Count):
    def __init__(self, log):
        super().__init__()
        self.log = Path(log)
        self._note("made")

    def close(self):
        self._note("closed")

    def _note(self, event):
        with self.log.open("a") as file:
            file.write(f"{event}\n")


class Failing(Count):
    """Each copy fails after so many steps. With `for_good`, no later copy makes a step at all."""

    def __init__(self, how="raise", after=1, for_good=False, length=3):
        super().__init__(length)
        self.how, self.for_good = how, for_good
        self.left = 0 if Path("broken").exists() else after

    def step(self, action):
        self.left -= 1
        if self.left < 0 and self.for_good:
            Path("broken").touch()
        if self.left < 0 and self.how == "hang":
            time.sleep(300)
        if self.left < 0 and self.how == "infinity":
            return np.float32([np.inf]), 1.0, False, False, {}
        if self.left < 0 and self.how == "segfault":
            ctypes.string_at(0)
        if self.left < 0 and self.how == "exit":
            os._exit(7)
        if self.left < 0 and self.how == "nan":
            self.reward = np.nan
        elif self.left < 0:
            raise ZeroDivisionError("the simulator broke")
        return super().step(action)


class Stuck(Count):
    """Hangs after some steps, once it has written the ids of its processes to the file `stuck`."""

    def __init__(self, after=0, simulator=False):
        super().__init__()
        self.left, self.simulator = after, simulator

    def step(self, action):
        self.left -= 1
        if self.left < 0:
            ids = [os.getpid()]
            if self.simulator:
                ids.append(subprocess.Popen(["sleep", "300"]).pid)
            draft = Path(f"stuck-{os.getpid()}")
            draft.write_text(" ".join(map(str, ids)))
            draft.replace("stuck")
            # Through PyDLL it keeps the GIL, as a stuck C extension may.
            (ctypes.PyDLL(None) if self.simulator else time).sleep(300)
        return super().step(action)


class Drift(gym.Env):
    """Every step draws, and depends on all the steps before it."""

    observation_space = Box(-np.inf, np.inf, (2,))

    def __init__(self, continuous=False, replayable=True, forgets=False):
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)
        self.metadata, self.forgets, self.resets = {"replayable": replayable}, forgets, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += self.forgets  # which a new copy cannot know
        self.place, self.age = self.np_random.normal(size=2), 0
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place += self.np_random.normal(size=2) / 4 + np.ravel(action) - 0.5 + self.resets / 99
        self.age += 1
        ends = abs(self.place[0]) > 4
        return self.place.astype(np.float32), -abs(self.place[0]), ends, self.age == 13, {}


class Wordy(Count):
    observation_space = Dict({"mission": gym.spaces.Text(5)})


class Instructed(Count):
    """Has a text beside its numbers, in a space of its own class, as MiniGrid does."""

    class Mission(gym.Space):
        def __init__(self):
            super().__init__(dtype=str)

        def contains(self, text):
            return isinstance(text, str)

        def __eq__(self, other):
            return isinstance(other, type(self))

    observation_space = Dict(mission=Mission(), view=Dict(note=gym.spaces.Text(5), at=Box(0, 3)))

    def __init__(self, missions=("go",)):
        super().__init__()
        self.missions = missions

    def observe(self):
        mission = self.missions[self.count % len(self.missions)]
        return {"mission": mission, "view": {"note": "a", "at": np.float32([self.count])}}
