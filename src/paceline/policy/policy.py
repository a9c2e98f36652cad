"""Acting on one raw observation at a time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete

from paceline.agents.agent import Agent
from paceline.core import actions, checks, spaces
from paceline.core.errors import UsageError
from paceline.core.types import Clock, PyTree, TimeStep
from paceline.envs import masks
from paceline.learner.learner import Lane, Learner, LearnerState
from paceline.maths.random import make_key
from paceline.policy import storage
from paceline.policy.storage import Origin
from paceline.storage.location import Location


class Memory(NamedTuple):
    """What a policy carries from one step of an episode to the next."""

    lane: Lane


class Policy:
    """Normalising, frame history and the rescaling of actions all happen inside."""

    def __init__(self, learner: Learner, state: LearnerState, clock: Clock, origin: Origin) -> None:
        self.learner, self.clock, self.origin = learner, clock, origin
        # A copy, since training goes on to overwrite the arrays that it handed over.
        self.state: LearnerState = jax.device_put(jax.tree.map(np.array, state.for_acting()))
        self.observation_space = learner.spec.observation_space
        self.action_space = learner.spec.action_space
        self._observation_leaves = spaces.leaves(self.observation_space)
        self._action_leaves = [leaf for _, leaf in spaces.leaves(self.action_space)]
        # Flat, because walking the network's modules on each call would cost more than running it.
        self._arrays, self._structure = jax.tree.flatten(self.state)
        self._greedy = self._compile(partial(self._act, explore=False))
        self._exploring = self._compile(partial(self._act, explore=True))
        self._value = self._compile(lambda *given: self.learner.value(*given[:3])[0])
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
        inputs = self._inputs(observation, memory, mask, needs_mask=True)
        if explore:
            words = self._random.integers(2**32, size=2, dtype=np.uint32)
            values, memory = self._exploring(self._arrays, memory, *inputs, words)
        else:
            values, memory = self._greedy(self._arrays, memory, *inputs, None)
        members = (
            leaf.dtype.type(np.asarray(value))
            if isinstance(leaf, Discrete)
            else np.array(value, leaf.dtype)
            for leaf, value in zip(self._action_leaves, values, strict=True)
        )
        assert memory is not None
        return spaces.assemble(self.action_space, members), memory

    def value(self, observation: Any, memory: Memory | None = None, *, mask: Any = None) -> float:
        """The critic's estimate of the discounted return. `memory` is what `act` would be given."""
        inputs = self._inputs(observation, memory, mask, needs_mask=False)
        return float(self._value(self._arrays, memory, *inputs, None))

    def save(self, path: str | Path | Location) -> None:
        """Write one `.safetensors` file, which `paceline.load` opens. The path may be a URL."""
        storage.write(Location.of(path), self.learner, self.state, self.clock, self.origin)

    def _inputs(
        self, observation: Any, memory: Any, mask: Any, needs_mask: bool
    ) -> tuple[Any, Any]:
        if not isinstance(memory, Memory | None):
            raise UsageError(
                f"memory is the second value that act returns, not {type(memory).__name__}. "
                "A mask is passed as mask=."
            )
        spec = self.learner.spec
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
        if flaw := checks.first_flaw(spec, self._step(leaves, mask, True, np, last=not needs_mask)):
            raise UsageError(f"The policy cannot use this step: {flaw}.")
        return leaves, mask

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

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def policy(arrays: Any, memory: Memory | None, leaves: Any, mask: Any, words: Any) -> Any:
            state = jax.tree.unflatten(self._structure, arrays)
            lane = self.learner.begin(state, 1) if memory is None else memory.lane
            step = self._step(leaves, mask, memory is None, jnp)
            key = make_key([0, 0] if words is None else words)
            return function(state, lane._replace(reward_trace=None), step, key)

        return jax.jit(policy)

    def _act(
        self, state: LearnerState, lane: Lane, step: TimeStep, key: Any, explore: bool
    ) -> tuple[PyTree, Memory]:
        clock = jax.tree.map(jnp.float32, self.clock)
        action, lane, _ = self.learner.act(state, lane, step, key, clock, explore)
        return [value[0] for value in actions.to_env(self.action_space, action, jnp)], Memory(lane)
