"""Gymnasium's classic control tasks as pure functions, with the same spaces and dynamics."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array
from jax.typing import ArrayLike

# The state, the observation, the reward, terminated and truncated. The loop applies time limits.
type Outcome = tuple[Array, Array, ArrayLike, ArrayLike, ArrayLike]


def _symmetric(*limits: float) -> Box:
    return Box(-np.array(limits, np.float32), np.array(limits, np.float32))


def _wrap(angle: Array) -> Array:
    return (angle + math.pi) % math.tau - math.pi


class CartPole:
    """Barto, Sutton and Anderson 1983. The state is position, speed, angle and spin."""

    EDGE, TILT = 2.4, math.radians(12)
    max_episode_steps = 500
    observation_space = _symmetric(2 * EDGE, np.inf, 2 * TILT, np.inf)
    action_space: Discrete = Discrete(2)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> Outcome:
        gravity, pole_mass, mass, half_length, seconds = 9.8, 0.1, 1.1, 0.5, 0.02
        _, speed, angle, spin = state
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = (
            jnp.where(action == 1, 10.0, -10.0) + pole_mass * half_length * spin**2 * sin
        ) / mass
        turn = (gravity * sin - cos * push) / (half_length * (4 / 3 - pole_mass * cos**2 / mass))
        slide = push - pole_mass * half_length * turn * cos / mass
        state += seconds * jnp.stack([speed, slide, spin, turn])
        fell = (abs(state[0]) > self.EDGE) | (abs(state[2]) > self.TILT)
        return state, state, 1.0, fell, False


class Pendulum:
    """A rod of unit mass and length, to be swung upright. The state is its angle and spin."""

    max_episode_steps = 200
    observation_space = _symmetric(1, 1, 8)
    action_space = _symmetric(2)

    def __init__(self, g: float = 10.0) -> None:
        self.gravity = g

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jax.random.uniform(key, (2,), minval=-1) * jnp.array([math.pi, 1])
        return state, self._observe(state)

    def step(self, state: Array, action: Array, key: Array) -> Outcome:
        (angle, spin), torque, seconds = state, action[0].clip(-2, 2), 0.05
        cost = _wrap(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = (spin + seconds * (1.5 * self.gravity * jnp.sin(angle) + 3 * torque)).clip(-8, 8)
        state = jnp.stack([_wrap(angle + seconds * spin), spin])
        return state, self._observe(state), -cost, False, False

    def _observe(self, state: Array) -> Array:
        return jnp.stack([jnp.cos(state[0]), jnp.sin(state[0]), state[1]])


class Acrobot:
    """Sutton 1996. Two links of unit mass, length and inertia; the state is angles, then spins."""

    SPINS = (4 * math.pi, 9 * math.pi)
    max_episode_steps = 500
    observation_space = _symmetric(1, 1, 1, 1, *SPINS)
    action_space: Discrete = Discrete(3)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jax.random.uniform(key, (4,), minval=-0.1, maxval=0.1)
        return state, self._observe(state)

    def step(self, state: Array, action: Array, key: Array) -> Outcome:
        torque, seconds = action - 1.0, 0.2
        slopes = [self._slope(state, torque)]
        for share in (0.5, 0.5, 1.0):  # one step of fourth-order Runge-Kutta
            slopes.append(self._slope(state + share * seconds * slopes[-1], torque))
        state += seconds / 6 * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3])
        limits = jnp.array(self.SPINS)
        state = jnp.concatenate([_wrap(state[:2]), state[2:].clip(-limits, limits)])
        raised = -jnp.cos(state[0]) - jnp.cos(state[0] + state[1]) > 1
        return state, self._observe(state), raised - 1.0, raised, False

    def _slope(self, state: Array, torque: Array) -> Array:
        """Solves M a = f for both accelerations; M = [[whole, coupling], [coupling, 5/4]]."""
        shoulder, elbow, shoulder_spin, elbow_spin = state
        whole, coupling = 3.5 + jnp.cos(elbow), 1.25 + 0.5 * jnp.cos(elbow)
        bend, lower_weight = 0.5 * jnp.sin(elbow), 4.9 * jnp.sin(shoulder + elbow)
        on_shoulder = bend * elbow_spin * (elbow_spin + 2 * shoulder_spin)
        on_shoulder -= 14.7 * jnp.sin(shoulder) + lower_weight
        on_elbow = torque - bend * shoulder_spin**2 - lower_weight
        determinant = 1.25 * whole - coupling**2
        shoulder_turn = (1.25 * on_shoulder - coupling * on_elbow) / determinant
        elbow_turn = (whole * on_elbow - coupling * on_shoulder) / determinant
        return jnp.stack([shoulder_spin, elbow_spin, shoulder_turn, elbow_turn])

    def _observe(self, state: Array) -> Array:
        circle = jnp.stack([jnp.cos(state[:2]), jnp.sin(state[:2])], axis=1)
        return jnp.concatenate([circle.ravel(), state[2:]])


class _Valley:
    """Moore 1990. The state is the car's position and speed."""

    LEFT, RIGHT, FASTEST = -1.2, 0.6, 0.07
    observation_space = Box(np.float32([LEFT, -FASTEST]), np.float32([RIGHT, FASTEST]))

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.stack([jax.random.uniform(key, minval=-0.6, maxval=-0.4), jnp.float32(0)])
        return state, state

    def drive(self, state: Array, push: Array, goal: float) -> tuple[Array, Array]:
        position, speed = state
        speed = (speed + push - 0.0025 * jnp.cos(3 * position)).clip(-self.FASTEST, self.FASTEST)
        position = (position + speed).clip(self.LEFT, self.RIGHT)
        speed = jnp.where(position <= self.LEFT, jnp.maximum(speed, 0), speed)
        return jnp.stack([position, speed]), (position >= goal) & (speed >= 0)


class MountainCar(_Valley):
    max_episode_steps = 200
    action_space: Discrete = Discrete(3)

    def step(self, state: Array, action: Array, key: Array) -> Outcome:
        state, arrived = self.drive(state, 0.001 * (action - 1), goal=0.5)
        return state, state, -1.0, arrived, False


class MountainCarContinuous(_Valley):
    max_episode_steps = 999
    action_space = _symmetric(1)

    def step(self, state: Array, action: Array, key: Array) -> Outcome:
        state, arrived = self.drive(state, 0.0015 * action[0].clip(-1, 1), goal=0.45)
        return state, state, 100 * arrived - 0.1 * action[0] ** 2, arrived, False
