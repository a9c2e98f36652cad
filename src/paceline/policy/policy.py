"""Acting on one raw observation at a time."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jax import Array

from paceline.agents.agent import Agent
from paceline.core import actions, checks, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Clock, TimeStep
from paceline.envs import masks
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.maths.random import make_key
from paceline.policy import storage
from paceline.policy.bundle import Bundle
from paceline.policy.storage import Origin
from paceline.storage.location import Location

# What a program works out for one row: the numbers for the caller, and the lane after it.
type _Answer = tuple[list[Array], Lane]


class Memory(NamedTuple):
    """What a policy carries from one step of an episode to the next."""

    arrays: tuple[Array, ...]


class Policy:
    """Normalising, frame history and the rescaling of actions all happen inside."""

    def __init__(self, learner: Learner, state: LearnerState, clock: Clock, origin: Origin) -> None:
        self.learner, self.clock, self.origin = learner, clock, origin
        # A copy, since training goes on to overwrite the arrays that it handed over.
        self.state: LearnerState = jax.device_put(jax.tree.map(np.array, state.for_acting()))
        self.observation_space = learner.spec.observation_space
        self.action_space = learner.spec.action_space
        self._observation_leaves = spaces.leaves(self.observation_space)
        self._members = [_Member(leaf) for _, leaf in spaces.leaves(self.action_space)]
        self._is_nested = not isinstance(self.action_space, spaces.Leaf)
        self._bundle = Bundle(self.state)
        self._greedy = self._program(partial(self._act, explore=False))
        self._exploring = self._program(partial(self._act, explore=True))
        self._value = self._program(self._estimate)
        self.seed(None)

    @property
    def agent(self) -> Agent:
        return self.learner.agent

    def __repr__(self) -> str:
        origin = self.origin
        return f"<{origin.algorithm} policy for {origin.env} after {origin.steps:,} steps>"

    def seed(self, seed: int | None) -> None:
        """Make the actions of `explore=True` repeatable."""
        self._random = np.random.default_rng(seed)

    def act(
        self,
        observation: Any,
        memory: Memory | None = None,
        *,
        mask: Any = None,
        explore: bool = False,
    ) -> tuple[Any, Memory]:
        """An action, and the memory to pass with the next step. An episode starts without one."""
        if explore:
            key = self._random.integers(2**32, size=2, dtype=np.uint32)
            words, memory = self._run(self._exploring, observation, memory, mask, key)
        else:
            words, memory = self._run(self._greedy, observation, memory, mask)
        if not self._is_nested:
            return self._members[0].read(words), memory
        parts = np.split(words, np.cumsum([member.size for member in self._members[:-1]]))
        values = map(_Member.read, self._members, parts, strict=True)
        return spaces.assemble(self.action_space, values), memory

    def value(self, observation: Any, memory: Memory | None = None, *, mask: Any = None) -> float:
        """The critic's estimate of the discounted return. `memory` is what `act` would be given."""
        words, _ = self._run(self._value, observation, memory, mask)
        return float(words.view(np.float32)[0])

    def save(self, path: str | Path | Location) -> None:
        """Write one `.safetensors` file, which `paceline.load` opens. The path may be a URL."""
        storage.write(Location.of(path), self.learner, self.state, self.clock, self.origin)

    def _run(
        self, program: Callable[..., Any], observation: Any, memory: Any, mask: Any, key: Any = None
    ) -> tuple[np.ndarray, Memory]:
        """The program's numbers as 32-bit words, and the memory after this step."""
        if memory is not None and not isinstance(memory, Memory):
            raise UsageError(
                f"memory is the second value that act returns, not {type(memory).__name__}. "
                "A mask is passed as mask=."
            )
        spec, needs_mask = self.learner.spec, program is not self._value
        leaves = [checks.observation_leaf(observation, *leaf) for leaf in self._observation_leaves]
        if mask is None and spec.mask_source == "observation":
            mask = observation[masks.KEY]
        if mask is not None:
            mask = actions.flatten_mask(self.action_space, mask)
        elif needs_mask and spec.mask_source:
            raise UsageError(
                f"This policy was trained with the mask from {masks.PLACES[spec.mask_source]}, "
                "and has learned nothing about forbidden actions. Pass it as mask=."
            )
        answer, arrays = program(self._bundle.arrays, memory and memory.arrays, leaves, mask, key)
        words = np.asarray(answer)
        if words[0] and (
            flaw := checks.first_flaw(spec, self._step(leaves, mask, True, np, last=not needs_mask))
        ):
            raise UsageError(f"The policy cannot use this step: {flaw}.")
        return words[1:], Memory(arrays)

    def _step(
        self, leaves: list[Any], mask: Any, first: bool, xp: Any, last: bool = False
    ) -> TimeStep:
        observation = spaces.assemble(self.observation_space, (leaf[None] for leaf in leaves))
        return TimeStep(
            observation,
            reward=xp.zeros(1, xp.float32),
            first=xp.full(1, first),
            last=xp.full(1, last),
            terminal=xp.full(1, False),
            mask=None if mask is None else mask[None],
        )

    def _program(self, work: Callable[..., _Answer]) -> Callable[..., Any]:
        """Every array that a call takes or gives costs as much as a small layer, so they are few.

        The answer's first word says whether the step looks flawed.
        """

        def program(weights: Any, memory: Any, leaves: Any, mask: Any, key: Any) -> Any:
            state = self._bundle.open(weights)
            lane = self.learner.begin(state, 1)._replace(reward_trace=None)
            if memory is not None:
                lane = jax.tree.unflatten(jax.tree.structure(lane), memory)
            step = self._step(leaves, mask, memory is None, jnp)
            flaws = jnp.stack(list(checks.flaws(self.learner.spec, step, jnp).values()))
            numbers, lane = work(state, lane, step, make_key([0, 0] if key is None else key))
            words = [x.ravel().view(jnp.int32) for x in (jnp.int32(flaws.any()), *numbers)]
            return jnp.concatenate(words), tuple(jax.tree.leaves(lane))

        return jax.jit(program)

    def _act(
        self, state: LearnerState, lane: Lane, step: TimeStep, key: Array, explore: bool
    ) -> _Answer:
        clock = jax.tree.map(jnp.float32, self.clock)
        action, lane, _ = self.learner.act(state, lane, step, key, clock, explore)
        values = zip(actions.to_env(self.action_space, action, jnp), self._members, strict=True)
        return [value.astype(member.carrier) for value, member in values], lane

    def _estimate(self, state: LearnerState, lane: Lane, step: TimeStep, key: Array) -> _Answer:
        return [jnp.float32(self.learner.value(state, lane, step))], lane


class _Member:
    """How one leaf of an action leaves a program."""

    def __init__(self, leaf: spaces.Leaf) -> None:
        self._dtype, self._shape = np.dtype(leaf.dtype), spaces.shape_of(leaf)
        self._is_scalar = isinstance(leaf, Discrete)
        self.carrier = np.dtype(np.float32 if self._dtype.kind == "f" else np.int32)
        self.size = math.prod(self._shape)

    def read(self, words: np.ndarray) -> Any:
        if self._is_scalar:
            return self._dtype.type(words[0])
        return words.view(self.carrier).astype(self._dtype).reshape(self._shape)
