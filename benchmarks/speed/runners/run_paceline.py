"""Times Paceline, which chooses its own threads and workers, as it does for any user."""

import os

import jax

import paceline as pl

from .protocol import STEP_LIMIT, print_result, read_job

# No peer is run with either.
NO_NORMALIZING = {"normalize": False, "scale_rewards": False}


def main() -> None:
    """Run the job on the command line."""
    job = read_job()
    stopwatch = job.stopwatch()
    pl.train(
        job.env,
        job.algorithm,
        preset="none",
        settings=NO_NORMALIZING | job.settings,
        envs=job.envs,
        steps=STEP_LIMIT,
        seed=0,
        save=False,
        quiet=True,
        report_every=job.report_every,
        # Timed by the peers' clock, not metrics["seconds"], so that nothing can be left out.
        callback=lambda metrics: stopwatch.keep_going(int(metrics["steps"])),
    )
    device = jax.devices()[0]
    if "cuda" in os.environ.get("JAX_PLATFORMS", "") and device.platform != "gpu":
        raise RuntimeError("JAX found no GPU")
    print_result(stopwatch, ["paceline", "jax"], device=device.device_kind)


if __name__ == "__main__":
    main()
