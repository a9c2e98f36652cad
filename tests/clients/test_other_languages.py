"""The JavaScript and the C# client each follow one script."""

import subprocess
from pathlib import Path

import pytest

from tests.clients.programs import program
from tests.server.running import Stub

HERE = Path(__file__).parent


def javascript(stub):
    return [program("node"), HERE / "script.mjs", stub.url]


def csharp(stub):
    client = HERE.parents[1] / "clients" / "csharp" / "PacelineClient.cs"
    compiler = [program("mcs"), "-warnaserror", "-out:script.exe"]
    subprocess.run([*compiler, client, HERE / "Script.cs"], check=True)
    return [program("mono"), "script.exe", stub.address]


def until_pause(process):
    lines = []
    while (line := process.stdout.readline().strip()) not in ("pause", ""):
        lines.append(line)
    return lines


@pytest.mark.parametrize("command", [javascript, csharp])
def test_a_client_plays_is_refused_reconnects_and_learns_that_the_run_is_over(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with Stub() as first, subprocess.Popen(command(first), **pipes) as process:
        try:
            *actions, refusal = until_pause(process)
            assert actions == ["-199 1.5", "none", "-199 1.5"]
            assert refusal.startswith("true steps[0].observation.v[0]: Expected")
            assert first.rows[1] == ([3, [2, 0.25]], 0.5, False, True, False)
            assert first.call(first.server.gauges)["client/fuel"] == 2
            first.stop()

            print(file=process.stdin, flush=True)
            with Stub(**{name: first.ports[name] for name in ("port", "ws_port")}) as second:
                assert until_pause(process) == ["none", "-199 1.5"]
                second.stop(run_is_over=True)
            print(file=process.stdin, flush=True)
            assert until_pause(process) == ["true"]
        finally:
            process.kill()
