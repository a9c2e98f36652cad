"""Trains on a Ray cluster of two nodes, and kills the second: `two_nodes.py FOLDER`.

Each node has a network namespace of its own, joined by veth, and the second cannot see the user's
files. Where namespaces are not permitted, both nodes are on loopback.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

ENV = """
import gymnasium as gym
from neighbour import TASK

def make():
    return gym.make(TASK)
"""
RAY = """
from types import SimpleNamespace
from ray._private.node import Node
from ray.scripts import scripts

Node.start_api_server = lambda *_, **__: None  # it asks cloud metadata addresses where it runs
# The switch that keeps Ray on loopback would also forbid a second node.
constants = vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True}
scripts.ray_constants = SimpleNamespace(**constants)
scripts.main()
"""
CAN_ISOLATE = "unshare --net --mount sh -c 'ip link add type veth && mount -t tmpfs none /mnt'"


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def main(folder, is_isolated):
    code = Path(folder, "code")
    code.mkdir()
    (code / "env.py").write_text(ENV)
    (code / "neighbour.py").write_text('TASK = "CartPole-v1"')
    os.environ.update(
        RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(), RAY_USAGE_STATS_ENABLED="0"
    )
    with ExitStack() as stack:

        def start(*command, **options):
            process = subprocess.Popen(command, **options)
            stack.callback(kill, process)
            return process

        # Short, because it holds the paths of sockets.
        os.environ["RAY_TMPDIR"] = stack.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        head, second, inside = "127.0.0.1", "127.0.0.1", []
        if is_isolated:
            head, second = "10.77.0.1", "10.77.0.2"
            holding = "mount -t tmpfs none code && echo && exec sleep 600"
            holder = start(
                "unshare", "-nm", "sh", "-c", holding, stdout=subprocess.PIPE, cwd=folder
            )
            holder.stdout.readline()
            inside = ["nsenter", "--net", "--mount", "-t", str(holder.pid)]
            assert shell(f"ip link add name here type veth peer name there netns {holder.pid}")
            for prefix, link, address in (("", "here", head), (" ".join(inside), "there", second)):
                steps = (
                    "link set lo up",
                    f"addr add {address}/24 dev {link}",
                    f"link set {link} up",
                )
                assert all(shell(f"{prefix} ip {step}") for step in steps)
                assert shell(f"{prefix} ip route add default dev {link}")
        else:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        with socket.create_server((head, 0)) as probe:
            port = probe.getsockname()[1]

        def start_node(prefix, *options):
            node = [sys.executable, "-u", "-c", RAY, "start", "--block", "--num-cpus=1", *options]
            node += ["--object-store-memory=80000000", "--min-worker-port=0", "--max-worker-port=0"]
            process = start(*prefix, *node, cwd="/", stdout=subprocess.PIPE)
            assert any(b"Ray runtime started" in line for line in process.stdout)
            return process

        start_node([], f"--node-ip-address={head}", "--head", f"--port={port}")
        other = start_node(inside, f"--node-ip-address={second}", f"--address={head}:{port}")

        command = f"train code/env.py:make --preset CartPole-v1 --steps 100k --ray {head}:{port}"
        command += " --actors 2 --out run --json --set step_timeout=0.5"
        options = {"stdout": subprocess.PIPE, "cwd": folder}
        training = start(sys.executable, "-m", "paceline", *command.split(), **options)
        for line in training.stdout:
            if other.returncode is None and json.loads(line)["steps"] > 10_000:
                kill(other)
        return training.wait()


if __name__ == "__main__":
    if "isolated" not in sys.argv and shell(CAN_ISOLATE):
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "isolated"])
    print("In namespaces" if "isolated" in sys.argv else "On loopback", flush=True)
    sys.exit(main(sys.argv[1], "isolated" in sys.argv))
