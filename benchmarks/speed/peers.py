"""The peer libraries, and their installation into one virtual environment each."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from .interpreters import Version, find_interpreters
from .processes import REPOSITORY, CommandError, run_command

PEERS_FOLDER = REPOSITORY / "benchmarks" / ".peers"


@dataclass(frozen=True)
class Peer:
    """A library to compare with. Its key in PEERS is also the name of its runner."""

    title: str
    pip_installs: tuple[tuple[str, ...], ...]
    python: Version | None = None  # None is this one
    has_env_processes: bool = False


PEERS = {
    "sb3": Peer(
        "SB3",
        # Left to itself, SB3 pulls in the newest PyTorch, a CUDA build of several gigabytes.
        pip_installs=(
            ("torch==2.13.0",),
            (
                "stable-baselines3==2.9.2",
                "sb3-contrib==2.9.2",
                "gymnasium[box2d,mujoco]",
                "ale-py",
                "opencv-python-headless",
            ),
        ),
        python=(3, 11),
        has_env_processes=True,
    ),
    "rllib": Peer(
        "RLlib", pip_installs=(("torch==2.13.0",), ("ray[rllib]==2.61.*",)), python=(3, 11)
    ),
    "rejax": Peer("Rejax", pip_installs=(("rejax==0.1.3", "gymnax<1"),)),
    "rltools": Peer("RLtools", pip_installs=(("rltools==2.2.1", "gymnasium[mujoco]"),)),
}


def ensure_installed(name: str) -> str:
    """Return the interpreter that has this peer, installing it first if need be."""
    peer = PEERS[name]
    folder = PEERS_FOLDER / name
    # Written last, so an interrupted install is redone, as is one from an older recipe.
    receipt = folder / "installed.json"
    recipe = json.dumps(asdict(peer))
    python = _venv_python(folder)
    if not (python.exists() and receipt.exists() and receipt.read_text() == recipe):
        receipt.unlink(missing_ok=True)
        print(f"Installing {peer.title}", file=sys.stderr)
        _install(name, folder, _base_python(peer))
        receipt.write_text(recipe)
    return str(python)


def _base_python(peer: Peer) -> str:
    if peer.python is None:
        return sys.executable
    if (found := find_interpreters().get(peer.python)) is None:
        raise CommandError(f"{peer.title} needs Python {_dotted(peer.python)}: not found")
    return found


def _install(name: str, folder: Path, base_python: str) -> None:
    run_command([base_python, "-m", "venv", "--clear", str(folder)])
    python = str(_venv_python(folder))
    for requirements in PEERS[name].pip_installs:
        run_command([python, "-m", "pip", "install", "--disable-pip-version-check", *requirements])
    # pip can succeed with a set of versions that does not import.
    run_command([python, "-c", f"import {__package__}.runners.run_{name}"])


def _venv_python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
