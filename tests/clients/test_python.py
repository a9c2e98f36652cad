import itertools
import subprocess
import sys
from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from paceline_client import Client, Refused, Step, play
from paceline_client.spaces import declare, flat_mask

from paceline.core.actions import flatten_mask
from paceline.server import declared
from tests.agents.everything import ACTIONS, Everything
from tests.envs import toys
from tests.envs.processes import PATIENCE
from tests.server.running import BOX, TWO, Stub


@pytest.mark.parametrize(
    "space",
    [
        Box(np.float32([[-np.inf, 0], [1, 2]]), np.float32(9)),
        Box(0, 255, (3, 3), np.uint8),
        Box(-1, 1, (), np.float64),
        Box(-(2**63), 2**63 - 1, (2,), np.int64),
        MultiDiscrete([[2, 3]], start=[[0, -1]]),
        Dict(b=Tuple([Discrete(3, start=2), MultiBinary([2, 2])]), a=Box(0, 1, (1,), bool)),
    ],
    ids=str,
)
def test_the_server_rebuilds_the_space_that_was_declared(space):
    assert declared.observation_space(declare(space)) == space


@pytest.mark.parametrize(
    "mask", [{"gear": [1, 0, 1]}, {"rest": (None, ([0, 1], [1, 1, 0]), [2, 0])}, np.arange(12) % 2]
)
def test_a_mask_means_what_it_means_in_training(mask):
    space = ACTIONS["any"]
    assert flat_mask(declare(space), mask) == flatten_mask(space, mask).tolist()


@pytest.mark.parametrize("actions", ACTIONS)
def test_one_line_plays_any_gymnasium_environment(actions):
    with Stub() as stub:
        returns = play(Everything(actions), stub.address, episodes=3, seed=0)
        assert returns == pytest.approx([episode.total for episode in stub.stream.finished])
        assert len(returns) == 3


class Lasting(gym.Env):
    """Pays 1 a step. `hook` is called after each."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def __init__(self, length, hook=lambda: None):
        self.length, self.hook, self.seeds = length, hook, []

    def reset(self, seed=None, options=None):
        self.left = self.length
        self.seeds.append(seed)
        return np.float32([0]), {}

    def step(self, action):
        self.left -= 1
        self.hook()
        return np.float32([0]), 1, self.left == 0, False, {}


@pytest.mark.parametrize("count", [3, 9])
def test_a_list_of_environments_plays_as_many_episodes_as_asked_and_the_long_ones_too(count):
    envs = [Lasting(50), *(Lasting(2) for _ in range(count - 1))]
    with Stub() as stub:
        returns = play(envs, stub.address, episodes=20, seed=5)
        assert sorted(returns) == sorted(e.total for e in stub.stream.finished) == [2] * 19 + [50]
        assert stub.stream.abandoned == 0
    assert [env.seeds[0] for env in envs] == list(range(5, 5 + count))
    assert {seed for env in envs for seed in env.seeds[1:]} == {None}


def test_episodes_that_went_with_a_connection_are_played_again_in_both_halves():
    with ExitStack() as stack:
        stubs, steps = [stack.enter_context(Stub())], itertools.count()

        def restart_once():
            if next(steps) == 20:
                stubs[0].stop()
                stubs.append(stack.enter_context(Stub(port=stubs[0].ports["port"])))

        envs = [Lasting(10, restart_once) for _ in range(8)]
        assert play(envs, stubs[0].address, episodes=8) == [10] * 8
        assert len(stubs[1].stream.finished) == 8


def test_each_environment_keeps_its_own_time_limit():
    envs = [gym.make("MountainCar-v0", max_episode_steps=limit) for limit in (3, 5)]
    with Stub() as stub:
        assert play(envs, stub.address, episodes=2) == [-3, -5]


def test_one_environment_cannot_stand_for_several():
    with pytest.raises(ValueError, match="each a separate object"):
        play([Lasting(2)] * 2)


def test_entries_of_text_are_left_out_as_in_training():
    with Stub() as stub, pytest.warns(UserWarning, match="cannot read text"):
        assert play(toys.Instructed(), stub.address, episodes=1) == [3]
    assert [row[0] for row in stub.rows] == [[[count]] for count in range(4)]


def test_the_order_of_a_dict_does_not_matter():
    with Stub() as stub, Client(stub.address, {"dict": {"b": BOX, "a": BOX}}, TWO) as agent:
        agent.start({"a": [1, 1], "b": [2, 2]})
        agent.step({"b": np.float64([2, 2]), "a": (1, 1)}, np.float32(0))
        assert [row[0] for row in stub.rows] == [[[1, 1], [2, 2]]] * 2


def test_a_scene_sends_and_receives_without_blocking():
    with Stub() as stub, Client(stub.address, BOX, TWO) as scene:

        def while_the_server_is_busy():
            scene.send({"red": Step([0, 0]), 2: Step([0, 0])})
            scene.log(fuel=3)
            scene.send({"red": Step([0, 0], 1, terminated=True)})
            return scene.receive(timeout=0)

        assert stub.call(while_the_server_is_busy) is None
        assert scene.receive(PATIENCE) == {"red": 1, 2: 1}
        assert scene.receive() == {"red": None}
        assert stub.call(stub.server.gauges)["client/fuel"] == 3


def test_after_a_restart_each_agent_is_told_once_to_start_again():
    with Stub() as first:
        scene = Client(first.address, BOX, TWO)
        scene.exchange({agent: Step([0, 0]) for agent in "ab"})
    with Stub(port=first.ports["port"]) as second, scene:
        assert scene.exchange({"a": Step([0, 0], 1)}) == {"a": None}
        assert scene.exchange({"a": Step([0, 0]), "b": Step([0, 0], 1)}) == {"a": 1, "b": None}
        assert scene.exchange({"a": Step([0, 0], 1), "b": Step([0, 0])}) == {"a": 1, "b": 1}
        assert second.stream.steps == 1


def test_a_refusal_raises_and_the_client_can_start_again():
    with Stub() as stub, Client(stub.address, BOX, TWO) as agent:
        agent.start([0, 0])
        with pytest.raises(Refused, match=r"observation\[0\]: Expected a finite number"):
            agent.step(np.float32(["nan", 0]), 1)
        assert agent.start([0, 0]) == 1


def test_the_end_of_the_run_ends_the_block():
    with Stub() as stub, Client(stub.address, BOX, TWO) as agent:
        agent.start([0, 0])
        stub.stop(run_is_over=True)
        agent.step([0, 0], 1)
        pytest.fail("the block went on")


def test_patience_runs_out():
    with Stub() as stub:
        pass
    with pytest.raises(ConnectionError, match=f"No Paceline server at {stub.address}"):
        play(gym.make("CartPole-v1"), stub.address, patience=0.1)


def test_it_needs_neither_paceline_nor_jax_nor_gymnasium():
    code = "import sys, paceline_client; print({'paceline', 'jax', 'gymnasium'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
