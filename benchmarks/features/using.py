"""What is done with a trained run, from Python and on the command line."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import paceline as pl

from ..speed.processes import run_command

type Rows = Iterator[tuple[str, ...]]
_ENV = "CartPole-v1"


def time_help(folder: Path) -> Rows:
    yield "", "", _command("--help")


def time_evaluation(folder: Path) -> Rows:
    run = pl.train(_ENV, out=folder, quiet=True)
    for episodes in (100, 1000):
        here = _call(pl.evaluate, run.policy, _ENV, episodes=episodes)
        yield f"{episodes:,}", here, _command("eval", folder, f"--episodes={episodes}")


def time_checkpoint(folder: Path) -> Rows:
    """A replay ring that is full, written at the end of a run and read to resume it."""
    for rows in (500_000, 5_000_000):
        out = folder / str(rows)
        options = {"steps": rows, "envs": 500, "out": out, "quiet": True, "resume": True}
        agent = pl.DQN(buffer_size=rows, warmup=2 * rows)
        steps = pl.train(f"jax/{_ENV}", agent, **options).steps
        saved = out / "checkpoints" / f"{steps}.npz"
        started = time.perf_counter()
        pl.train(f"jax/{_ENV}", agent, **options | {"steps": steps + 1})
        seconds = time.perf_counter() - started
        yield f"{rows:,}", f"{seconds:.2f} s to read and write {_megabytes(saved)}", ""


def time_load(folder: Path) -> Rows:
    for out in _widths(folder):
        yield out.name, _call(pl.load, out), ""


def time_export(folder: Path) -> Rows:
    for out in _widths(folder):
        file = out / "policy.onnx"
        yield out.name, _call(pl.export, pl.load(out), file), _command("export", out, file)


def time_plot(folder: Path) -> Rows:
    pl.train(_ENV, steps=10_000, out=folder / "short", quiet=True)
    for episodes in (100_000, 1_000_000):
        out = Path(shutil.copytree(folder / "short", folder / str(episodes)))
        log = out / "episodes.jsonl"
        first = json.loads(log.read_text().splitlines()[0])
        lines = (first | {"step": 20 * i, "return": i % 500} for i in range(episodes))
        log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        picture = out / "curve.png"
        here = _call(pl.plot, out, out=picture)
        yield f"{episodes:,}", here, _command("plot", out, "--out", picture)


CASES: dict[str, Callable[[Path], Rows]] = {
    "help": time_help,
    "eval-episodes": time_evaluation,
    "checkpoint-rows": time_checkpoint,
    "load-width": time_load,
    "export-width": time_export,
    "plot-episodes": time_plot,
}


def _widths(folder: Path) -> Iterator[Path]:
    """Runs whose networks differ ten times in weights."""
    for width in (320, 1024):
        out = folder / str(width)
        pl.train(_ENV, pl.A2C(hidden=(width, width)), steps=1, out=out, quiet=True)
        yield out


def _call(function: Callable[..., object], *arguments: object, **keywords: object) -> str:
    """The second call's time, since the first may import and compile."""
    function(*arguments, **keywords)
    started = time.perf_counter()
    function(*arguments, **keywords)
    return f"{time.perf_counter() - started:.3g} s"


def _command(*arguments: object) -> str:
    command = [sys.executable, "-m", "paceline", *map(str, arguments)]
    return f"{_call(run_command, command)} as a command"


def _megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"
