"""An agent with the options round it that are the same for every algorithm.

On its way in, an observation gains its history and is normalised; a reward is clipped, scaled and
given its curiosity bonus. Loops and stored rows deal only in what the environment really said.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from paceline.agents.agent import Agent, Decision, Rollouts, State
from paceline.core import spaces
from paceline.core.types import Clock, Metrics, PyTree, Spec, TimeStep, Unroll
from paceline.learner import history, normalizer, reward_scale
from paceline.learner.curiosity import Curiosity
from paceline.maths.moments import Moments
from paceline.maths.trees import select


class LearnerState(NamedTuple):
    agent: State
    normalizer: normalizer.Normalizer
    reward_scale: Moments | None
    curiosity: State | None = None
    news: PyTree = None  # as `observed`, of the rows that a parameter server has not heard of

    @property
    def observed(self) -> PyTree:
        return self.normalizer, self.reward_scale

    def having_observed(self, observed: PyTree) -> LearnerState:
        return self._replace(normalizer=observed[0], reward_scale=observed[1])

    def holding(self, arrays: list[Any]) -> LearnerState:
        """With the arrays of a state that has no news."""
        structure = jax.tree.structure(self._replace(news=None))
        return jax.tree.unflatten(structure, map(jnp.array, arrays))._replace(news=self.news)

    def for_acting(self) -> LearnerState:
        """Without the parts that only learning needs."""
        agent = self.agent._replace(optimizer=None, targets=None)
        return self._replace(agent=agent, curiosity=None, news=None)


class Lane(NamedTuple):
    agent: PyTree
    frames: PyTree
    reward_trace: Array | None


class Extras(NamedTuple):
    agent: PyTree
    reward_trace: Array | None
    version: Array | None = None  # of the weights that acted, where they can lag


class Learned(NamedTuple):
    state: LearnerState
    metrics: Metrics
    errors: Array | None


class Learner:
    def __init__(self, agent: Agent, spec: Spec, shares: bool = False) -> None:
        """With `shares`, it is one of several on a parameter server."""
        self.agent, self.spec, self._shares = agent, spec, shares
        self.needs = agent.needs(spec)
        self.lead = agent.history - 1  # rows that `update` needs before those of the agent
        # A critic that is fitted to each rollout does best on returns of about 1. Settings for
        # replay were found on rewards of about 1, where the gaps between actions stand out more.
        on_policy = isinstance(self.needs, Rollouts)
        self._rewards = reward_scale.RewardScale(agent.gamma * on_policy * agent.scale_rewards)
        self._curiosity = Curiosity(agent) if agent.curiosity else None

    def init(self, key: Array) -> LearnerState:
        agent_key, curiosity_key = jax.random.split(key)
        state = LearnerState(
            self.agent.init(self.spec, agent_key),
            normalizer.init(self.spec.observation_space, self.agent.normalize),
            Moments.empty() if self.agent.scale_rewards else None,
            self._curiosity.init(self.spec, curiosity_key) if self._curiosity else None,
        )
        return state._replace(news=state.observed if self._shares else None)

    def begin(self, state: LearnerState, lanes: int) -> Lane:
        def window(_: spaces.Path, leaf: spaces.Leaf) -> Array:
            shape = (lanes, self.agent.history, *spaces.shape_of(leaf))
            return jnp.zeros(shape, spaces.stored_dtype(leaf))

        frames = spaces.map_space(window, self.spec.observation_space) if self.lead else None
        return Lane(self.agent.begin(state.agent, lanes), frames, self._rewards.begin(lanes))

    def act(
        self,
        state: LearnerState,
        lane: Lane,
        step: TimeStep,
        key: Array,
        clock: Clock,
        explore: bool,
    ) -> Decision:
        frames, seen = self._perceive(state, lane, step)
        action, inner, extras = self.agent.act(state.agent, lane.agent, seen, key, clock, explore)
        trace = self._rewards.follow(lane.reward_trace, self._clipped(step))
        return Decision(action, Lane(inner, frames, trace), Extras(extras, trace))

    def value(self, state: LearnerState, lane: Lane, step: TimeStep) -> Array:
        """The critic's estimate, in the units of the environment's rewards."""
        _, seen = self._perceive(state, lane, step)
        value = self.agent.value(state.agent, lane.agent, seen)
        return value * reward_scale.divisor(state.reward_scale)

    def observe(self, state: LearnerState, fresh: Unroll) -> LearnerState:
        """Update the statistics. Each row must come here once, however often it is replayed."""
        news = state.news and self._observe(state.news, fresh)
        return state.having_observed(self._observe(state.observed, fresh))._replace(news=news)

    def _observe(self, observed: PyTree, fresh: Unroll) -> PyTree:
        observations, rewards = observed
        if rewards is not None:
            clipped = fresh._replace(steps=self._clipped(fresh.steps))
            rewards = self._rewards.observe(rewards, clipped, fresh.extras.reward_trace)
        return normalizer.observe(observations, fresh), rewards

    def update(self, state: LearnerState, unroll: Unroll, key: Array, clock: Clock) -> Learned:
        """Learn from raw rows, of which some must have weight."""
        if self.lead:
            unroll = history.stack(unroll, self.agent.history)
        steps = self._prepared(state, unroll.steps)
        unroll = unroll._replace(steps=steps, extras=unroll.extras.agent)

        curiosity = state.curiosity
        metrics: Metrics = {}
        if self._curiosity and curiosity:
            key, curiosity_key = jax.random.split(key)
            curiosity, unroll, metrics = self._curiosity.update(
                curiosity, unroll, curiosity_key, clock
            )
        update = self.agent.update(state.agent, unroll, key, clock)
        metrics = {name: jnp.float32(value) for name, value in (update.metrics | metrics).items()}
        state = state._replace(agent=update.state, curiosity=curiosity)
        return Learned(state, metrics, update.errors)

    def update_fresh(
        self, state: LearnerState, fresh: Unroll, unroll: Unroll, key: Array, clock: Clock
    ) -> Learned:
        """Observe `fresh` and learn from `unroll`, which is the same rows after their lead.

        Learning sees observations as acting did, so that probability ratios start at 1. The first
        rollout is the exception: there were no statistics then, and acting saw nothing at all.
        Padding alone, or a loss that is not finite, teaches nothing.
        """
        observed = self.observe(state, fresh)
        as_acted = tuple(
            old and select(old.rows.any(), old, new)
            for old, new in zip(state.normalizer, observed.normalizer, strict=True)
        )
        learned = self.update(observed._replace(normalizer=as_acted), unroll, key, clock)
        sound = unroll.weight.any() & jnp.isfinite(sum(learned.metrics.values()))
        state = learned.state._replace(normalizer=observed.normalizer)
        return learned._replace(state=select(sound, state, observed))

    def _perceive(self, state: LearnerState, lane: Lane, step: TimeStep) -> tuple[PyTree, TimeStep]:
        frames = history.slide(lane.frames, step) if self.lead else None
        return frames, self._prepared(
            state, step._replace(observation=frames) if self.lead else step
        )

    def _prepared(self, state: LearnerState, steps: TimeStep) -> TimeStep:
        return steps._replace(
            observation=normalizer.apply(state.normalizer, steps.observation),
            reward=self._clipped(steps).reward / reward_scale.divisor(state.reward_scale),
        )

    def _clipped(self, steps: TimeStep) -> TimeStep:
        return steps._replace(reward=steps.reward.clip(-1, 1)) if self.agent.clip_rewards else steps
