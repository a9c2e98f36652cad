"""Memory lasts for an episode, however the rows are cut into rollouts or windows."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import pytest

import paceline as pl
from paceline.agents.off_policy import Transitions
from paceline.loops.loop import Limits
from paceline.networks.layers import Dense
from paceline.networks.memory import Cell
from tests.loops.harness import Counting, lockstep

PLAIN = {"memory": "gru", "hidden": (), "normalize": False, "batch_size": 12}


class CountingCell(Cell):
    from_input: Dense
    width = 1

    def begin(self, lanes):
        return jnp.zeros((lanes, 1))

    def advance(self, memory, projected):
        return memory + 1, memory + 1


class WithCountingCell:
    def build_cell(self, inputs, key):
        return CountingCell(Dense(inputs, 1, key))


def miscount(counts, observations, weight=1):
    """The row after k steps is the (k + 1)th that the cell has seen."""
    return (abs(counts - observations - 1)[..., 0] * weight).sum()


@dataclass(frozen=True, kw_only=True)
class CheckedPPO(WithCountingCell, pl.PPO):
    def loss(self, network, rows, weight, clock):
        _, counts = network.actor.torso.unroll(rows.extras.memory.actor[0], rows.steps)
        loss, metrics = super().loss(network, rows, weight, clock)
        return loss, metrics | {"miscount": miscount(counts, rows.steps.observation, weight)}

    def update(self, state, unroll, key, clock):
        _, counts = state.weights.actor.torso.unroll(unroll.extras.memory.actor[0], unroll.steps)
        update = super().update(state, unroll, key, clock)
        update.metrics["miscount"] += miscount(counts, unroll.steps.observation)
        return update


@dataclass(frozen=True, kw_only=True)
class CheckedDQN(WithCountingCell, pl.DQN):
    def update(self, state, unroll, key, clock):
        batch, torso = Transitions(self, unroll), state.weights.torso
        now = unroll.steps.observation[self.learned_rows]
        wrong = miscount(batch.features(torso, batch.extras), now, batch.weight)
        later = jnp.minimum(now + self.n_step, 5)
        wrong += miscount(batch.later_features(torso, batch.extras), later, batch.weight)
        return super().update(state, unroll, key, clock)._replace(metrics={"miscount": wrong})


def test_acting_counts_through_the_final_observation_and_then_starts_again():
    loop, counts = lockstep(Counting(5), CheckedPPO(rollout=3, sequence=2, **PLAIN)), []
    for _ in range(14):
        assert loop.advance(Limits(rows=1)).metric_sums["miscount"] == 0
        counts.append(int(loop.state.lane.agent.actor[0, 0]))
    assert counts == [1, 2, 3, 4, 5, 6] * 2 + [1, 2]
    assert loop.updates == 4


@pytest.mark.parametrize("burn_in", [0, 2])
def test_replay_starts_each_window_from_the_stored_memory(burn_in):
    agent = CheckedDQN(sequence=3, burn_in=burn_in, n_step=2, warmup=0, buffer_size=40, **PLAIN)
    loop = lockstep(Counting(5), agent, envs=2)
    assert loop.advance(Limits(rows=100)).metric_sums["miscount"] == 0
    assert loop.updates > 30


def test_evaluation_keeps_memory_within_an_episode_only():
    class Quiz(Counting):
        def step(self, count, action, key):
            count, observation, _, over, cut = super().step(count, action, key)
            return count, observation, action, over, cut

    @dataclass(frozen=True, kw_only=True)
    class Reciting(WithCountingCell, pl.PPO):
        def act(self, state, lane, step, key, clock, explore):
            decision = super().act(state, lane, step, key, clock, explore)
            right = (decision.lane.actor == step.observation + 1).astype(jnp.int32)
            return decision._replace(action=decision.action._replace(discrete=right))

    agent = Reciting(rollout=3, epochs=1, **PLAIN)
    policy = pl.train(Quiz(5), agent, steps=3, envs=1, save=False, quiet=True).policy
    assert pl.evaluate(policy, Quiz(5), episodes=3, envs=1).returns == [5, 5, 5]
    assert jax.tree.leaves(policy.act([0.0])[1])[0].tolist() == [[1]]
