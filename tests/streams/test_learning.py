"""What an agent is fed when lanes come and go at their own pace."""

import threading
from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import paceline as pl
from paceline.agents.agent import Update
from paceline.core import stopwatch
from paceline.core.stop import Stop
from paceline.core.types import Spec
from paceline.envs.crashes import Crashes
from paceline.learner.learner import Learner
from paceline.loops.loop import Limits
from paceline.streams import actor, columns
from paceline.streams.actor import Arrivals
from paceline.streams.streaming import LearningStream, Plan, Streaming
from tests.agents.test_ppo import Audited

SPEC = Spec(Box(0, np.inf, (1,)), Discrete(2), episode_limit=9)
RAW = {"hidden": (), "normalize": False, "scale_rewards": False}
FED = []


class Recording:
    def update(self, state, unroll, key, clock):
        jax.debug.callback(lambda given: FED.append(jax.tree.map(np.array, given)), unroll)
        return Update(state, {"loss": jnp.float32(0)}, unroll.weight[:1])


@dataclass(frozen=True, kw_only=True)
class RecordingA2C(Recording, pl.A2C):
    pass


@dataclass(frozen=True, kw_only=True)
class RecordingImpala(Recording, pl.Impala):
    pass


@dataclass(frozen=True, kw_only=True)
class RecordingDQN(Recording, pl.DQN):
    pass


def stream_for(agent, envs=2, **plan):
    FED.clear()
    return LearningStream(Learner(agent, SPEC), Plan(0, 1000, envs, **plan))


def play(stream, batches, speeds=(0.9, 0.5, 0.1)):
    """Each observation, and the reward on the way to it, is 100 x episode + step.

    Returns the action that led to each.
    """
    random, playing, episodes, taken = np.random.default_rng(0), {}, 0, {}
    for _ in range(batches):
        rows, waiting = [], np.flatnonzero(random.random(len(speeds)) < speeds)
        for client in waiting:
            if client in playing and random.random() < 0.05:
                stream.abandon(playing.pop(client)[0])
            if client in playing:
                lane, number, taken[number + 1] = playing.pop(client)
                number += 1
            else:
                lane, number = stream.open(), 100 * (episodes := episodes + 1)
            last = number % 100 == 6
            rows.append(
                (lane, [number], number * (number % 100 > 0), number % 100 == 0, last, last)
            )
        if rows:
            lanes, observations, *rest = map(list, zip(*rows, strict=True))
            (actions,) = stream.step(Arrivals(lanes, [observations], *rest), greedy=False)
            for client, row, action in zip(waiting, rows, actions, strict=True):
                if not row[-1]:
                    playing[client] = (row[0], row[1][0], int(action))
    assert stream.study.failure is None
    return taken


def learned_outcomes(taken):
    """Checks each row that has weight, and returns the observations that they led to."""
    outcomes = []
    for unroll in FED:
        real, frames = unroll.weight > 0, unroll.steps.observation[..., 0].astype(int)
        before, after = frames[:-1][real], frames[1:][real]
        assert (after[:, -1] == before[:, -1] + 1).all()
        assert (before[:, 0] == np.maximum(before[:, 1] - 1, before[:, 1] // 100 * 100)).all()
        assert (unroll.steps.reward[1:][real] == after[:, -1]).all()
        assert (unroll.steps.terminal[1:][real] == (after[:, -1] % 100 == 6)).all()
        assert unroll.actions.discrete[real][:, 0].tolist() == [taken[n] for n in after[:, -1]]
        outcomes += after[:, -1].tolist()
    return outcomes


@pytest.mark.parametrize("speeds", [(1,), (0.9, 0.5, 0.1), (0.7,) * 5])
def test_each_step_of_every_lane_is_learned_from_once(speeds):
    stream = stream_for(RecordingImpala(rollout=4, history=2, **RAW))
    taken = play(stream, 200, speeds)
    outcomes = learned_outcomes(taken)
    assert len(outcomes) == len(set(outcomes)) == stream.intake.fates["learned"]
    assert len(outcomes) + stream.intake.waiting_steps() == len(taken) == stream.steps
    assert stream.intake.waiting_steps() < 4 * 2 * len(speeds)


def test_an_agent_that_stands_no_lag_gets_none_and_the_rest_is_counted():
    stream = stream_for(RecordingA2C(rollout=4, history=2, **RAW))
    outcomes, fates = learned_outcomes(play(stream, 200)), stream.intake.fates
    assert len(outcomes) == fates["learned"] > 2 * fates["stale"] > 0
    assert stream.intake.lag_sum == 0
    assert fates.total() + stream.intake.waiting_steps() == stream.steps


def test_a_lone_client_loses_nothing_to_lag():
    stream = stream_for(RecordingA2C(rollout=4, history=2, **RAW))
    play(stream, 80, speeds=(1,))
    assert (len(FED), stream.intake.fates["stale"]) == (10, 0)


@pytest.mark.parametrize("prioritized", [False, True])
def test_replay_follows_each_lane_past_the_wrap_and_holds_its_ratio(prioritized):
    settings = {"history": 2, "n_step": 2, "warmup": 20, "buffer_size": 70, "batch_size": 64}
    stream = stream_for(RecordingDQN(prioritized=prioritized, **settings, **RAW), envs=1)
    taken = play(stream, 300)
    assert len(set(learned_outcomes(taken))) > 0.9 * len(taken)
    assert len(FED) == (stream.steps - stream.intake.waiting_steps() - 20) // 4
    assert stream.intake.fates.total() + stream.intake.waiting_steps() == stream.steps


def test_a_buffer_that_is_too_small_refuses_more_agents_and_counts_what_a_slow_one_loses():
    stream = stream_for(RecordingDQN(n_step=4, buffer_size=100, batch_size=4, **RAW), envs=1)
    play(stream, 600, speeds=(1, 0.02))
    assert 0 < stream.intake.fates["dropped"] < 20
    with pytest.raises(pl.UsageError, match="buffer_size is too small for more than 10 agents"):
        [stream.open() for _ in range(11)]


def test_reinforce_learns_from_an_agent_that_is_slower_than_the_rest():
    def weights_after(slow_reward):
        stream = stream_for(pl.Reinforce(rollout=4, **RAW))
        lanes, ages = {}, {"fast": 0, "slow": 0}
        for name in ["fast", "fast", "slow"] * 14:
            first, last = ages[name] % 4 == 0, ages[name] % 4 == 3
            lanes[name], ages[name] = stream.open() if first else lanes[name], ages[name] + 1
            reward = (not first) * (slow_reward if name == "slow" else 1.0)
            row = ([lanes[name]], [[[1]]], [reward], [first], [last], [last])
            stream.step(Arrivals(*row), greedy=False)
        return stream.weights.latest.arrays[0]

    assert (weights_after(1.0) != weights_after(-500.0)).any()


def test_each_lane_has_its_own_memory_in_acting_and_in_learning():
    agent = Audited(rollout=4, memory="gru", memory_size=4, learning_rate=0, epochs=1, hidden=())
    stream = stream_for(Audited(**agent.as_data() | {"normalize": False}), envs=4)
    play(stream, 100)
    updates, sums = stream.study.take_totals()
    assert updates > 5
    assert sums["gap"] < 1e-4


@pytest.mark.parametrize(
    "agent",
    [pl.A2C(rollout=4, **RAW), pl.DQN(warmup=0, buffer_size=100, batch_size=4, **RAW)],
    ids=["rollouts", "replay"],
)
def test_in_real_time_actions_go_on_while_learning_is_stuck_and_queues_stay_bounded(
    agent, monkeypatch
):
    monkeypatch.setattr("paceline.streams.backlog._MOST_QUEUED", 2)
    stream, release = stream_for(agent, realtime=True), threading.Event()
    intake, learn = stream.intake, stream.intake.learn
    monkeypatch.setattr(intake, "learn", lambda *given: release.wait(120) and learn(*given))
    play(stream, 300)
    assert intake.fates["dropped"] > 0
    assert len(intake.queue) <= 2
    release.set()
    stream.study.close()
    assert stream.study.take_totals()[0] <= 2
    assert intake.fates.total() + intake.waiting_steps() == stream.steps


def test_programs_that_are_first_needed_in_mid_run_count_as_compiling(monkeypatch):
    """The stopwatches move only while compiling, by an hour each time."""
    late, compiled = [], actor.compiled
    driver = SimpleNamespace(is_exhausted=False, gauges=dict)
    driver.drive = lambda *_: play(loop.stream, 6, speeds=(1, 1))
    learner = Learner(RecordingImpala(rollout=2, **RAW), SPEC)
    loop = Streaming(learner, driver, Plan(0, 1000, envs=1), Stop(), Crashes())
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: 3600 * len(late))
    for user in (actor, columns):
        monkeypatch.setattr(user, "compiled", lambda *x, by=user: late.append(by) or compiled(*x))
    loop.advance(Limits(0))
    assert late == [actor, columns]
    assert (loop.compile_seconds // 3600, loop.gauges()["learning_seconds"]) == (2, 0)


def test_a_greedy_lane_teaches_nothing():
    stream = stream_for(RecordingA2C(rollout=1, **RAW), envs=1)
    lane = stream.open()
    for first, last in ((True, False), (False, False), (False, True)):
        stream.step(Arrivals([lane], [[[0]]], [2.0], [first], [last], [last]), greedy=True)
    assert (stream.steps, FED, stream.finished, list(stream.greedy_returns)) == (0, [], [], [4])
