"""Verifying the claim `metadata["replayable"] = True`."""

from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from paceline.checking.players import HostPlayer
from paceline.checking.report import Report
from paceline.checking.seeding import SEED
from paceline.checking.subject import Subject
from paceline.checking.taps import SingleTap

_ROWS = 300
_EPISODES = 3


class Episode(NamedTuple):
    generator: np.random.Generator  # from before its reset
    actions: list[Any]
    outcomes: list[Any]  # of the reset, and then of each action, without the info


class Recorder(SingleTap):
    """Once `episodes` is a list, resets go unseeded, as all but the first do in training."""

    episodes: list[Episode] | None = None

    def reset(self, **arguments: Any) -> Any:
        if self.episodes is None:
            return super().reset(**arguments)
        generator = deepcopy(self.env.np_random)
        outcome = super().reset()
        self.episodes.append(Episode(generator, [], [deepcopy(outcome[:1])]))
        return outcome

    def step(self, action: Any) -> Any:
        taken, outcome = deepcopy(action), super().step(action)
        if self.episodes:
            self.episodes[-1].actions.append(taken)
            self.episodes[-1].outcomes.append(deepcopy(outcome[:4]))
        return outcome


def check_replay(subject: Subject, report: Report) -> None:
    if subject.is_borrowed:
        report.warn(
            "replay",
            "It claims to be replayable, which takes a fresh copy to verify.",
            "Check a function that makes the environment.",
        )
        return
    for episode in _recorded(subject):
        with subject.made() as env:
            if (step := _first_difference(env, episode)) is not None:
                report.replayable = False
                report.error(
                    "replay",
                    'metadata["replayable"] is True, but a fresh copy that was given an '
                    "episode's np_random and actions differed from it "
                    f"{f'on step {step:,}' if step else 'after the reset'}. A resumed run would "
                    "not go on exactly.",
                    "Draw only from self.np_random, and keep nothing from one episode to the next, "
                    "in wrappers too. Or remove the claim.",
                )
                return
    report.replayable = True


def _recorded(subject: Subject) -> list[Episode]:
    """Episodes of a copy that has played before, so that whatever it carries over can show."""
    with subject.opened(SEED, Recorder) as player:
        assert isinstance(player, HostPlayer)
        assert isinstance(player.tap, Recorder)
        list(subject.play(player, SEED, _ROWS))
        episodes = player.tap.episodes = []
        list(subject.play(player, SEED, _ROWS))
    return episodes[-_EPISODES:]


def _first_difference(env: gym.Env, episode: Episode) -> int | None:
    env.np_random = episode.generator
    for step, expected in enumerate(episode.outcomes):
        outcome = env.step(episode.actions[step - 1]) if step else env.reset()
        if not data_equivalence(outcome[: len(expected)], expected, exact=True):
            return step
    return None
