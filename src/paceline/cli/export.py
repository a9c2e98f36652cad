"""`paceline export`."""

from pathlib import Path
from typing import Annotated

import typer

import paceline
from paceline.cli import options


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, or a policy file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="FILE.onnx or FILE.npz.")],
    algo: options.OwnAlgo = None,
    encoder: options.Encoder = None,
    checkpoint: options.Checkpoint = None,
) -> None:
    """Write a policy as a file that runs without Paceline or JAX."""
    from paceline.exporting.export import export

    written = export(paceline.load(run, checkpoint=checkpoint, agent=algo, encoder=encoder), file)
    print(f"Wrote {written.path}. It matches the live policy over {written.steps_checked} steps.")
    if written.path.suffix.lower() == ".onnx":
        for role, tensors in (("input", written.inputs), ("output", written.outputs)):
            for tensor in tensors:
                print(f"  {role:<7}{tensor}")
