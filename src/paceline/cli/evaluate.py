"""`paceline eval`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from paceline.cli import options
from paceline.cli.options import Count, as_keywords, option, read_value
from paceline.cli.output import json_lines
from paceline.core.errors import UsageError, without_password

if TYPE_CHECKING:
    from paceline.policy.storage import Origin

_NAMING_POLICIES = ("run", "checkpoint", "against", "against_checkpoint", "algo", "encoder")


def evaluate(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run folder, a group of seeds, or a policy file.")
    ],
    env: Annotated[
        str | None, typer.Argument(metavar="ENV", help="Default: the run's own, if it is an id.")
    ] = None,
    episodes: Annotated[str, option("N", "Episodes to play. Default: 20.")] = "20",
    seed: options.Seed = "0",
    against: Annotated[
        str | None, option("RUN", "Compare with this run, in the same environment and seeds.")
    ] = None,
    vary: Annotated[
        list[str] | None,
        option("KEY=A,B,C", "Table the return over an argument, or a factor of --physics."),
    ] = None,
    video: Annotated[str | None, option("FILE", "Record an .mp4 or a .gif.")] = None,
    video_episodes: Annotated[Count, option("N", "Episodes to record. Default: 3.")] = None,
    render: Annotated[bool, typer.Option("--render", help="Watch in a window.")] = False,
    envs: options.Envs = None,
    workers: options.Workers = None,
    env_args: options.EnvArgs = None,
    physics: options.Physics = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    algo: options.OwnAlgo = None,
    encoder: options.Encoder = None,
    checkpoint: options.Checkpoint = None,
    against_checkpoint: Annotated[
        str | None, option("WHICH", "The policy of --against. Default: as --checkpoint.")
    ] = None,
    settings: options.Settings = None,
    explore: Annotated[bool, typer.Option("--explore", help="Act as in training.")] = False,
    json: options.Json = False,
) -> None:
    """Play episodes with a trained policy, and print its mean return."""
    keywords = as_keywords(locals(), *_NAMING_POLICIES, "vary")
    if against_checkpoint is not None and against is None:
        raise UsageError("--against-checkpoint needs --against RUN.")
    if video_episodes is not None and video is None:
        raise UsageError("--video-episodes needs --video FILE.")
    values = _values_to_vary(vary or [])
    labels = without_password(run), without_password(against or "")
    with json_lines(json) as emit:
        from paceline.cli import scores
        from paceline.evaluation.entrants import enter
        from paceline.evaluation.experiments import variants

        code = (algo, encoder, against is not None)
        ours = enter(run, checkpoint, *code)
        if against is not None:
            keywords["against"] = theirs = enter(against, against_checkpoint or checkpoint, *code)
            if _trained_on(ours.origin) != _trained_on(theirs.origin):
                note = (
                    f"The runs were trained on different tasks. Both play in that of {labels[0]}."
                )
                print(note if env is None else f"Both runs play in {env}.", file=sys.stderr)
        rows = []
        for row in variants(ours, values, **keywords):
            rows.append(row)
            if values:
                emit(scores.row_as_data(row))
        if against_checkpoint not in (None, checkpoint):
            labels = (
                f"{labels[0]} ({checkpoint or 'latest'})",
                f"{labels[1]} ({against_checkpoint})",
            )
        scores.show(rows, labels, sys.stderr if json else sys.stdout)
        for line in scores.closing_lines(rows):
            emit(line)


def _trained_on(origin: Origin) -> tuple[Any, ...]:
    return origin.env, origin.env_args, origin.physics, origin.max_episode_steps


def _values_to_vary(pairs: list[str]) -> dict[str, list[Any]]:
    values = {}
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not all(part.strip() for part in text.split(",")):
            raise UsageError(f"--vary takes KEY=A,B,C, not {pair!r}.")
        if key in values:
            raise UsageError(f"--vary names {key} twice. List all its values at once.")
        # As one list first, since a value may hold commas of its own.
        listed = read_value(f"[{text}]")
        if not isinstance(listed, list):
            listed = [read_value(part.strip()) for part in text.split(",")]
        values[key] = listed
    return values
