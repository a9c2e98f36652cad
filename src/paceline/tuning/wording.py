"""What a study tells the user."""

from typing import Any

from paceline.groups.wording import command, describe_scores
from paceline.runs.config import Config
from paceline.runs.display import format_return
from paceline.runs.ending import REASONS
from paceline.tuning.outcome import Study, Trial
from paceline.tuning.planning import Plan


def opening(planned: Plan, processes: int, ended: int) -> str:
    config, settings, space, folder = planned
    size = (
        f"trials: {settings.trials}, {processes} at a time; "
        f"seeds: {settings.seeds}; steps: {settings.steps:,}"
    )
    return (
        f"Tuning {config.described(size)}\n"
        f"Varying {', '.join(space.distributions)}\n"
        f"Study folder: {folder.location}" + (f"\nResuming after {ended} trials" if ended else "")
    )


def trial_line(trial: Trial, is_best: bool) -> str:
    result = trial.state if trial.score is None else format_return(trial.score)
    settings = " ".join(f"{name}={_short(value)}" for name, value in trial.settings.items())
    mark = ", the best so far" if is_best else ""
    return f"Trial {trial.number}: {result}{mark} ({settings or 'the starting settings'})"


def closing(study: Study, config: Config) -> str:
    lines, best, start = [], study.best, study.start
    if study.stopped_by:
        again = command("tune --resume --out", study.path, config)
        lines.append(f"{REASONS[study.stopped_by]}. To go on: {again}")
    if best:
        lines.append(
            f"Best: trial {best.number}. It was picked for its score of "
            f"{format_return(best.score)}, which therefore flatters it."
        )
        for name, trial in (("best", best), ("starting", None if start is best else start)):
            if trial and trial.retests:
                scores = describe_scores(list(trial.retests.values()))
                lines.append(f"On fresh seeds, the {name} settings score {scores}")
        lines.append(f"To train with the best: {command('train --config', study.config, config)}")
    return "\n".join(lines)


def _short(value: Any) -> str:
    if isinstance(value, dict) and "start" in value:
        return f"{value['start']:.3g}..{value['end']:.3g}"
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()
