"""Times Rejax's PPO on gymnax's version of the environment."""

from typing import Any

import jax
import rejax

from .protocol import print_result, read_job


def main() -> None:
    """Run the job on the command line."""
    job = read_job()
    settings = job.settings
    cycle_steps = job.envs * settings["rollout"]
    cycles_per_call = job.report_every // cycle_steps
    ppo = rejax.PPO.create(
        env=job.env.removeprefix("jax/"),
        num_envs=job.envs,
        num_steps=settings["rollout"],
        num_epochs=settings["epochs"],
        num_minibatches=cycle_steps // settings["batch_size"],
        agent_kwargs={
            "hidden_layer_sizes": settings["hidden"],
            "activation": settings["activation"],
        },
    )

    # PPO.train would add 128 evaluation episodes to each call, which is not training.
    def train_cycles(state: Any) -> Any:
        return jax.lax.fori_loop(0, cycles_per_call, lambda _, s: ppo.train_iteration(s), state)

    compiled = jax.jit(train_cycles)
    state = ppo.init_state(jax.random.PRNGKey(0))
    stopwatch = job.stopwatch()
    while stopwatch.keep_going(int(state.global_step)):
        state = jax.block_until_ready(compiled(state))
    print_result(stopwatch, ["rejax", "gymnax", "jax"])


if __name__ == "__main__":
    main()
