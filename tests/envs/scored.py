"""An environment with much in its `info`. Workers import it, so it must not import JAX."""

import numpy as np

from tests.envs.toys import Count


class Scored(Count):
    """Its first seed sets the length of its episodes. Those of 3 steps are truncated."""

    metadata = {"replayable": True}  # noqa: RUF012

    def __init__(self, sprawls=False, length=None):
        super().__init__(length)
        self.sprawls = sprawls

    def reset(self, *, seed=None, options=None):
        self.length = self.length or 2 + seed % 3
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, ends, _, info = super().step(action)
        return observation, reward, ends and self.length != 3, ends and self.length == 3, info

    def info(self):
        draw = self.np_random.random()
        info = {"steps": self.count, "is_success": np.equal(self.count, 2), "luck": {"draw": draw}}
        info |= {"text": "a", "array": np.ones(3)}
        if self.count % 2:
            info["if_odd"] = self.count
        if self.sprawls:
            info[f"level_{draw}"] = draw
        return info
