"""`paceline.check`."""

from collections.abc import Mapping
from typing import Any

from gymnasium.vector import VectorEnv

from paceline.agents import registry
from paceline.checking import failures, fit
from paceline.checking.deadline import Deadline, OutOfTime
from paceline.checking.endings import ENDLESS_AFTER, Endings
from paceline.checking.gymnasium_rules import check_gymnasium_rules
from paceline.checking.jax_player import JaxPlayer
from paceline.checking.players import Player
from paceline.checking.replaying import check_replay
from paceline.checking.report import Report
from paceline.checking.seeding import SEED, check_seeding, is_compared
from paceline.checking.subject import Subject
from paceline.checking.values import Values
from paceline.checking.witnesses import is_in_doubt, witnessed_wrappers
from paceline.core.errors import UsageError
from paceline.core.seeds import Stream
from paceline.core.types import Spec, TimeStep
from paceline.envs import wrappers
from paceline.envs.makers import is_single
from paceline.learner.threads import start_backend
from paceline.runs.config import RunSettings

_ROWS = 2_000  # and more, until an episode has ended


def check(
    env: Any,
    *,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | str | None = None,
    time_limit: float | str = 60,
) -> Report:
    """Play an environment at random, and report the mistakes that would ruin training.

    Args:
        env: Anything that `train` takes.
        time_limit: Seconds, or a duration such as "5m", after which the environment is given up.

    A mistake in the environment is never raised: see the report's `ok`, `errors` and `warnings`.
    """
    given: dict[str, Any] = {"max_episode_steps": max_episode_steps, "time_limit": time_limit}
    settings = RunSettings(steps=1, env_args=dict(env_args or {}), **given)
    deadline = Deadline(settings.time_limit or float("inf"))
    subject = Subject(env, settings.request(Stream.TRAINING_ENVS), deadline)
    report = Report(subject.source.name)
    try:
        with deadline.enforced():
            _examine(subject, report)
    except OutOfTime as error:
        failures.report_timeout(error, deadline, report)
    except Exception as error:
        if isinstance(error, UsageError) and not subject.was_made:
            raise
        failures.report_exception(error, report)

    if report.spec is not None:
        _start_xla(report.spec)
        reasons = {name: fit.refusal(name, report.spec) for name in registry.ALGORITHMS}
        report.algorithms = [name for name, reason in reasons.items() if reason is None]
        report.refusals = {name: reason for name, reason in reasons.items() if reason}
    return report


def _examine(subject: Subject, report: Report) -> None:
    with subject.opened(SEED) as player:
        env, report.spec = player.env, player.spec
        if isinstance(player, JaxPlayer):  # others may fork, which is best done before XLA starts
            _start_xla(player.spec)
        report.wrappers = wrappers.deployed_wrappers(env)
        opening = _play(subject, player, report)
    if opening is None:
        return
    if any(map(is_in_doubt, wrappers.layers(env))):
        report.wrappers = witnessed_wrappers(subject)
    if not getattr(getattr(env, "spec", None), "nondeterministic", False):
        check_seeding(subject, opening, report)
    if is_single(env) and report.ok:  # or it would say the same again in other words
        with subject.made() as fresh:
            check_gymnasium_rules(fresh, report)
    if is_single(env) and env.metadata.get("replayable"):
        check_replay(subject, report)


def _start_xla(spec: Spec) -> None:
    """As training would, since its threads cannot be changed for a run that follows."""
    start_backend(registry.agent_class("ppo")(), spec)


def _play(subject: Subject, player: Player, report: Report) -> list[TimeStep] | None:
    """Returns the first rows, or None if training could not have gone on."""
    values, endings = Values(player.spec, report, isinstance(player, JaxPlayer)), Endings()
    opening: list[TimeStep] = []
    try:
        for number, row in enumerate(subject.play(player, SEED, ENDLESS_AFTER + 1)):
            endings.add(row)
            values.look_at(row, player.outcome(), endings.age)
            if values.is_broken:
                return None
            if number == len(opening) and is_compared(row, number, len(endings.lengths)):
                opening.append(row)
            if number >= _ROWS and endings.lengths:
                break
    finally:
        report.steps, report.episodes = endings.steps, len(endings.lengths)
        report.step_seconds, report.reset_seconds = player.costs()
    if not subject.source.is_atari:  # whose emulator has a limit of its own
        endings.judge(player.spec, isinstance(player.env, VectorEnv), report)
    return opening
