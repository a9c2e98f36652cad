"""`paceline serve`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import paceline
from paceline.cli import options
from paceline.cli.options import as_keywords, option
from paceline.cli.output import exit_as, json_lines, summary
from paceline.core.errors import UsageError
from paceline.server.network import LOOPBACK, PORT_NAMES, TOKEN_VARIABLE, Network, read_token

# These belong to the server. The other options are the run's.
_SERVING = (
    *("run", "host", *PORT_NAMES, "token_file", "tls_cert", "tls_key", "allow_origin"),
    *("launch", "copies", "quiet"),
)
# All that a saved policy can be served with.
_LIMITS = ("steps", "episodes", "time_limit", "max_episode_steps")
_PLAYING = (*_LIMITS, "algo", "encoder", "checkpoint")


def _port(help: str) -> Any:
    return typer.Option(metavar="P", min=0, max=65535, help=help, show_default=False)


def serve(
    run: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="Answer with this policy, and learn nothing."),
    ] = None,
    port: Annotated[int, _port("For MessagePack over TCP. Default: 7000; 0 picks one.")] = 7000,
    ws_port: Annotated[int | None, _port("For JSON over WebSocket.")] = None,
    relaax_port: Annotated[int | None, _port("For RELAAX's Python clients.")] = None,
    relaax_ws_port: Annotated[int | None, _port("For RELAAX's JavaScript clients.")] = None,
    host: Annotated[str, option("H", "Default: loopback. Any other needs a token.")] = LOOPBACK,
    token_file: Annotated[Path | None, option("FILE", f"Default: ${TOKEN_VARIABLE}.")] = None,
    tls_cert: Annotated[Path | None, option("FILE", "A certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, option("FILE", "Its private key, if that is apart.")] = None,
    allow_origin: Annotated[
        list[str] | None, option("ORIGIN", "Let web pages from here connect; null for files.")
    ] = None,
    launch: Annotated[str | None, option("COMMAND", "Start simulators with this.")] = None,
    copies: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=512, help="How many. Default: 1.")
    ] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Never keep an action waiting for learning.")
    ] = False,
    algo: options.Algo = None,
    steps: Annotated[options.Count, option("N", "Default: go on until stopped.")] = None,
    seed: options.Seed = None,
    envs: Annotated[options.Count, option("N", "Rollouts that an update takes, at least.")] = None,
    threads: options.Threads = None,
    out: options.Out = None,
    config: options.Config = None,
    settings: options.Settings = None,
    preset: options.Preset = None,
    stop_at: options.StopAt = None,
    episodes: options.Episodes = None,
    time_limit: options.TimeLimit = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    encoder: options.Encoder = None,
    resume: options.Resume = False,
    from_: options.From = None,
    checkpoint: options.Checkpoint = None,
    checkpoint_every: options.CheckpointEvery = None,
    ray: options.Ray = None,
    learners: options.Learners = None,
    quiet: options.Quiet = False,
    json: options.Json = False,
) -> None:
    """Train on simulators that connect over a socket, or answer them with a saved policy."""
    keywords = as_keywords(locals(), *_SERVING)
    given = {name: x for name, x in keywords.items() if x is not None and x is not False}
    if run is not None and (unused := [name for name in given if name not in _PLAYING]):
        flag = {"settings": "set", "from_": "from"}.get(unused[0], unused[0].replace("_", "-"))
        raise UsageError(f"--{flag} is for training, and RUN learns nothing.")
    if copies is not None and launch is None:
        raise UsageError("--copies counts the simulators of --launch.")
    network = Network(
        host=host,
        port=port,
        ws_port=ws_port,
        relaax_port=relaax_port,
        relaax_ws_port=relaax_ws_port,
        origins=tuple(allow_origin or ()),
        token=read_token(token_file) if token_file else os.environ.get(TOKEN_VARIABLE, "").strip(),
        certificate=tls_cert,
        private_key=tls_key,
    )
    with json_lines(json) as emit:
        from paceline import serving
        from paceline.runs.config import CLIENTS, ENDLESS, ServeSettings
        from paceline.runs.order import Order

        service = serving.Service(network, launch, copies or 1, quiet, emit)
        ended: Any
        if run is None:
            ended = serving.train_on_clients(Order.of(env=CLIENTS, **given), service)
        else:
            limits = {name: given[name] for name in _LIMITS if name in given}
            limits.setdefault("steps", ENDLESS)
            policy = paceline.load(run, checkpoint=checkpoint, agent=algo, encoder=encoder)
            ended = serving.answer_clients(policy, run, ServeSettings(**limits), service)
        emit(summary(ended))
    exit_as(ended)
