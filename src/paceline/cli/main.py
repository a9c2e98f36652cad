"""The commands. Each imports JAX only once its arguments have been read."""

import sys
import warnings
from typing import Annotated

import typer

import paceline
from paceline.cli.check import check
from paceline.cli.evaluate import evaluate
from paceline.cli.export import export
from paceline.cli.new import new
from paceline.cli.output import BAD_USAGE, FAILED, leave_compiler_behind
from paceline.cli.plot import plot
from paceline.cli.serve import serve
from paceline.cli.train import train
from paceline.cli.tune import tune
from paceline.core.errors import PacelineError, UsageError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"paceline {paceline.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fast, correct deep reinforcement learning on JAX."""


app.command()(train)
app.command()(serve)
app.command("eval")(evaluate)
for command in (export, plot, tune, check, new):
    app.command()(command)


@app.command("list")
def list_(
    algo: Annotated[str | None, typer.Argument(metavar="ALGO", show_default=False)] = None,
) -> None:
    """Show the algorithms and their presets, or one algorithm's settings."""
    from paceline.cli.listing import list_algorithms, list_settings

    if algo is None:
        list_algorithms()
    else:
        list_settings(algo)


def main() -> None:
    vars(warnings)["formatwarning"] = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app(prog_name="paceline")
    except PacelineError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_USAGE if isinstance(error, UsageError) else FAILED)
    except SystemExit as ending:
        leave_compiler_behind(ending)
        raise
