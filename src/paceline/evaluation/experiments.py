"""`paceline.evaluate`, `compare` and `vary`."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paceline.core.errors import UsageError
from paceline.core.settings import Settings, Size
from paceline.evaluation.drawing import Camera, in_window
from paceline.evaluation.entrants import Entrant, Group, Playable, check_pairing, enter
from paceline.evaluation.results import Comparison, Evaluation, GroupEvaluation, Variant, pooled
from paceline.evaluation.task import EPISODES, Task
from paceline.evaluation.video import recording
from paceline.storage.location import Location

_FILMED_EPISODES = 3


def evaluate(
    policy: Playable,
    env: Any = None,
    *,
    episodes: int | str = EPISODES,
    seed: int = 0,
    envs: int | None = None,
    workers: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    physics: Mapping[str, float] | None = None,
    max_episode_steps: int | None = None,
    explore: bool = False,
    settings: Mapping[str, Any] | None = None,
    checkpoint: str | int | None = None,
    video: str | Path | None = None,
    video_episodes: int = _FILMED_EPISODES,
    render: bool = False,
) -> Evaluation:
    """Play whole episodes with a policy, a run, or a run's or a group's folder.

    They are greedy, unless `explore`. Without `env`, or with the run's own, its `env_args`,
    `physics` and `max_episode_steps` apply again. `settings` may hold `crash_reward`,
    `max_crashes` and `step_timeout`.
    """
    options = dict(locals())
    (result,) = variants(options.pop("policy"), {}, **options)
    return result.run


def compare(policy: Playable, against: Playable, env: Any = None, **options: Any) -> Comparison:
    """Play both on the same seeds in the first one's environment. Options are `evaluate`'s."""
    (result,) = variants(policy, {}, env, against=against, **options)
    assert result.comparison is not None
    return result.comparison


def vary(
    policy: Playable,
    values: Mapping[str, Iterable[Any]],
    env: Any = None,
    *,
    against: Playable | None = None,
    **options: Any,
) -> list[Variant]:
    """Play the same seeds with each combination of `values`. Options are `evaluate`'s.

    A key is an argument of the environment, or for MuJoCo one of the factors of `physics`.
    """
    return list(variants(policy, values, env, against=against, **options))


def variants(
    policy: Playable,
    values: Mapping[str, Iterable[Any]],
    env: Any = None,
    *,
    against: Playable | None = None,
    checkpoint: str | int | None = None,
    video: str | Path | None = None,
    video_episodes: int | str | None = None,
    render: bool = False,
    **options: Any,
) -> Iterator[Variant]:
    """Each as soon as it has been played."""
    filmed = _FILMED_EPISODES if video_episodes is None else video_episodes
    view = _View(video=video, video_episodes=filmed, render=render)  # type: ignore[arg-type]
    run, rival = enter(policy, checkpoint), None
    if against is not None:
        check_pairing(run, rival := enter(against, checkpoint))
    for changes, task in _changed_tasks(Task.of(run.origin, env, **options), values):
        labels = [f"{key}={value}" for key, value in changes.items()]
        ours = _play(run, task, view, labels)
        theirs = None if rival is None else _play(rival, task, view, [*labels, "against"])
        yield Variant(changes, ours, None if theirs is None else Comparison(ours, theirs))


@dataclass(frozen=True, kw_only=True)
class _View(Settings):
    video: Any
    video_episodes: Size
    render: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.video is not None and self.render:
            raise UsageError("An environment draws one way at a time: give --video or --render.")

    def file(self, labels: list[str]) -> Location:
        """Labels go before the suffix, so that each row, side and seed has a file of its own."""
        name, suffix = str(self.video), Path(self.video).suffix
        label = "".join("-" + re.sub(r"[^\w.=+-]", "_", label) for label in labels)
        return Location.of(name.removesuffix(suffix) + label + suffix)


def _changed_tasks(
    task: Task, values: Mapping[str, Iterable[Any]]
) -> list[tuple[dict[str, Any], Task]]:
    """All at once, so that a bad factor is refused before anything is played."""
    columns = []
    for key, given in values.items():
        column = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not column:
            raise UsageError(f"{key} needs a list of values to vary over, not {given!r}.")
        columns.append(column)
    scaled = [key for key in values if task.scales(key)]
    tasks = []
    for row in itertools.product(*columns):
        changes = dict(zip(values, row, strict=True))
        env_args = {key: value for key, value in changes.items() if key not in scaled}
        tasks.append((changes, task.changed(env_args, {key: changes[key] for key in scaled})))
    return tasks


def _play(entrant: Entrant, task: Task, view: _View, labels: list[str]) -> Evaluation:
    if isinstance(entrant, Group):
        seeds = {
            seed: _play(policy, task, view, [*labels, f"seed-{seed}"])
            for seed, policy in entrant.policies.items()
        }
        return GroupEvaluation(**vars(pooled(seeds.values())), seeds=seeds, missing=entrant.missing)
    if view.video is None:
        return task.play(entrant, in_window if view.render else None)
    with recording(file := view.file(labels)) as video:
        result = task.play(entrant, Camera(video, view.video_episodes))
    return replace(result, videos=(file.for_users,))
