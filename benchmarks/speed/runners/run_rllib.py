"""Times RLlib's PPO, with its experience from other processes as the job's `actors` says."""

import os
import secrets
from unittest.mock import patch

from .protocol import print_result, read_job

# Read when Ray is imported: loopback only, behind a token, and no statistics.
os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_AUTH_MODE="token",
    RAY_AUTH_TOKEN=secrets.token_hex(),
    RAY_USAGE_STATS_ENABLED="0",
)

import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig


def main() -> None:
    """Run the job on the command line."""
    job = read_job()
    settings, stopwatch = job.settings, job.stopwatch()
    with patch("ray._private.node.Node.start_api_server"):  # it asks cloud metadata addresses
        ray.init("local", include_dashboard=False)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    network = DefaultModelConfig(
        fcnet_hiddens=settings["hidden"],
        fcnet_activation=settings["activation"],
        vf_share_layers=False,
    )
    config = (
        PPOConfig()
        .environment(job.env)
        .env_runners(
            num_env_runners=settings["actors"],
            num_envs_per_env_runner=job.envs // settings["actors"],
            rollout_fragment_length=settings["rollout"],
        )
        .training(
            train_batch_size_per_learner=job.envs * settings["rollout"],
            minibatch_size=settings["batch_size"],
            num_epochs=settings["epochs"],
            use_kl_loss=False,
        )
        .rl_module(model_config=network)
    )
    algorithm, steps = config.build_algo(), 0
    while stopwatch.keep_going(steps):
        steps = int(algorithm.train()["num_env_steps_sampled_lifetime"])
    print_result(stopwatch, ["ray", "torch"])
    ray.shutdown()


if __name__ == "__main__":
    main()
