"""Small JAX environments, each of which needs one option to be solved."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

_MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Cued(NamedTuple):
    cue: Array
    time: Array


class HiddenCue:
    """A sign is shown on the first step, and asked for `delay` steps later.

    The right answer earns 1 and the wrong one -1, so without the past the best mean is 0.
    """

    observation_space = Box(-1, 1, (2,))

    def __init__(self, delay: int = 5, continuous: bool = False) -> None:
        self.delay, self.continuous = delay, continuous
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)
        self.max_episode_steps = delay + 1

    def reset(self, key: Array) -> tuple[Cued, Array]:
        state = Cued(jax.random.rademacher(key, (), jnp.float32), jnp.int32(0))
        return state, self._observe(state)

    def step(self, state: Cued, action: Array, key: Array) -> tuple[Any, ...]:
        answer = jnp.sign(action[0]) if self.continuous else 2 * action - 1
        asked = state.time == self.delay
        state = state._replace(time=state.time + 1)
        return state, self._observe(state), asked * answer * state.cue, asked, False

    def _observe(self, state: Cued) -> Array:
        return jnp.stack([state.cue * (state.time == 0), state.time == self.delay])


class SparseMaze:
    """A winding corridor that pays 1 at its far end, which a random walk all but never reaches."""

    action_space: Discrete = Discrete(4)

    def __init__(self, width: int = 9, corridors: int = 5) -> None:
        walls = np.zeros((2 * corridors - 1, width), bool)
        walls[1::2] = True
        walls[1::4, -1] = walls[3::4, 0] = False
        self.walls = np.pad(walls, 1, constant_values=True)
        self.goal = np.array([len(walls), width if corridors % 2 else 1])
        self.observation_space: Discrete = Discrete(self.walls.size)
        self.max_episode_steps = 2 * int((~walls).sum())

    def reset(self, key: Array) -> tuple[Array, Array]:
        place = jnp.ones(2, jnp.int32)
        return place, self._observe(place)

    def step(self, place: Array, action: Array, key: Array) -> tuple[Any, ...]:
        ahead = place + jnp.asarray(_MOVES)[action]
        place = jnp.where(jnp.asarray(self.walls)[ahead[0], ahead[1]], place, ahead)
        arrived = (place == self.goal).all()
        return place, self._observe(place), arrived, arrived, False

    def _observe(self, place: Array) -> Array:
        return place[0] * self.walls.shape[1] + place[1]


class Chain:
    """The chain of Osband et al. 2016: a crumb at the near end, and 1 a step at the far one.

    Episodes leave time for a return of 10. Dithering needs time exponential in `length`.
    """

    action_space: Discrete = Discrete(2)

    def __init__(self, length: int = 50, crumb: float = 0.01) -> None:
        self.length, self.crumb, self.max_episode_steps = length, crumb, length + 8
        self.observation_space = Box(0, 1, (length,))

    def reset(self, key: Array) -> tuple[Array, Array]:
        return jnp.int32(1), jnp.arange(self.length) <= 1

    def step(self, place: Array, action: Array, key: Array) -> tuple[Any, ...]:
        ahead = (place + 2 * action - 1).clip(0, self.length - 1)
        reward = (ahead == place) * jnp.where(place == 0, self.crumb, 1)
        return ahead, jnp.arange(self.length) <= ahead, reward, False, False


class Cliffwalk:
    """The blind cliffwalk of Schaul et al. 2016: any wrong step ends the episode.

    Random play gets across once in 2 ** `length` episodes, and after a safe `path` earns 1. Not
    setting out earns 0.4, or mere optimism about the unknown would walk the whole way.
    """

    action_space: Discrete = Discrete(2)

    def __init__(self, length: int = 11, path: int = 10) -> None:
        self.length, self.max_episode_steps = length, length + path
        self.observation_space: Discrete = Discrete(length + path + 1)

    def reset(self, key: Array) -> tuple[Array, Array]:
        return jnp.int32(0), jnp.int32(0)

    def step(self, place: Array, action: Array, key: Array) -> tuple[Any, ...]:
        right = (action == place % 2) | (place >= self.length)
        place += right
        arrived = place == self.max_episode_steps
        return place, place, arrived + 0.4 * (place == 0), arrived | ~right, False


class Errand(NamedTuple):
    place: Array
    quarter: Array
    time: Array


class DelayedReward:
    """A quarter of a room is named at the start. Standing there when time is up earns 1.

    Nothing is paid before that, and the name is shown only once. Guessing earns 1/4 at best.
    """

    action_space: Discrete = Discrete(4)
    observation_space = Box(-1, 1, (5,))

    def __init__(self, radius: int = 3, duration: int = 12) -> None:
        self.radius, self.max_episode_steps = radius, duration

    def reset(self, key: Array) -> tuple[Errand, Array]:
        quarter = jax.random.rademacher(key, (2,), jnp.int32)
        state = Errand(jnp.zeros(2, jnp.int32), quarter, jnp.int32(0))
        return state, self._observe(state)

    def step(self, state: Errand, action: Array, key: Array) -> tuple[Any, ...]:
        place = (state.place + jnp.asarray(_MOVES)[action]).clip(-self.radius, self.radius)
        state = Errand(place, state.quarter, state.time + 1)
        over = state.time == self.max_episode_steps
        there = (jnp.sign(place) == state.quarter).all()
        return state, self._observe(state), over & there, over, False

    def _observe(self, state: Errand) -> Array:
        shown = state.quarter * (state.time == 0)
        time = state.time[None] / self.max_episode_steps
        return jnp.concatenate([state.place / self.radius, shown, time])
