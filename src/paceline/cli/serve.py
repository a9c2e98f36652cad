"""`paceline serve`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import paceline
from paceline.cli import options
from paceline.cli.options import assignments, option
from paceline.cli.output import exit_as, json_lines, summary
from paceline.core.errors import UsageError
from paceline.server.network import LOOPBACK, TOKEN_VARIABLE, Network, read_token

# All that a saved policy can be served with.
_PLAYING_FLAGS = ("steps", "episodes", "time_limit", "max_episode_steps", "algo", "encoder")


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
    parent: options.From = None,
    checkpoint: options.Checkpoint = None,
    checkpoint_every: options.CheckpointEvery = None,
    ray: options.Ray = None,
    learners: options.Learners = None,
    quiet: options.Quiet = False,
    json: options.Json = False,
) -> None:
    """Train on simulators that connect over a socket, or answer them with a saved policy."""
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
    flags: dict[str, Any] = {
        "algo": algo,
        "steps": steps,
        "seed": seed,
        "envs": envs,
        "threads": threads,
        "preset": preset,
        "encoder": encoder,
        "stop_at": stop_at,
        "episodes": episodes,
        "time_limit": time_limit,
        "max_episode_steps": max_episode_steps,
        "ray": ray,
        "learners": learners,
        "realtime": realtime or None,
        "checkpoint_every": checkpoint_every,
    }
    changes = assignments(settings, "--set")
    if run is not None:
        given = flags | {"out": out, "config": config, "set": settings, "from": parent}
        given["resume"] = resume or None
        if unused := [k for k, v in given.items() if v is not None and k not in _PLAYING_FLAGS]:
            raise UsageError(
                f"--{unused[0].replace('_', '-')} is for training, and RUN learns nothing."
            )

    with json_lines(json) as emit:
        from paceline import serving
        from paceline.runs.config import CLIENTS, ENDLESS, ServeSettings
        from paceline.runs.job import Order

        service = serving.Service(network, launch, copies or 1, quiet, emit)
        ended: Any
        if run is None:
            flags["env"] = CLIENTS
            order = Order(flags, changes, config, out, resume, parent, checkpoint)
            ended = serving.train_on_clients(order, service)
        else:
            limits: dict[str, Any] = {name: flags[name] for name in _PLAYING_FLAGS[:4]} | {
                "steps": steps or ENDLESS
            }
            policy = paceline.load(run, checkpoint=checkpoint, agent=algo, encoder=encoder)
            ended = serving.answer_clients(policy, run, ServeSettings(**limits), service)
        emit(summary(ended))
    exit_as(ended)
