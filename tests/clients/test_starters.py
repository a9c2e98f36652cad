"""Each project that `paceline new` writes learns, when run as its README says."""

import functools
import http.server
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from paceline import UsageError
from paceline.cli.new import new
from tests.cli.calling import paceline
from tests.clients.programs import program
from tests.server.running import serving


def readme_commands(template, monkeypatch):
    new(Path("my project"), template)
    monkeypatch.chdir("my project")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    lines = re.findall(r"^paceline (.*)", Path("README.md").read_text(), re.MULTILINE)
    return [shlex.split(line) for line in lines]


def test_gym(monkeypatch):
    for command in readme_commands("gym", monkeypatch):
        result = paceline(shlex.join([*command, "--json"]))
        assert result.status == 0, result.err
    assert result.lines[-1]["mean"] > 0.5


@pytest.mark.thorough
def test_python_client(monkeypatch):
    training, playing = readme_commands("python-client", monkeypatch)
    with serving(*training[1:]) as server:
        *reports, trained = server.finish()
    assert trained["steps"] >= 30_000
    assert reports[-1]["client/final_temperature"] == pytest.approx(21, abs=2)
    with serving(*playing[1:]) as server:
        (played,) = server.finish()
    assert (played["updates"], played["episodes"], played["run"]) == (0, 20, "runs/first")
    assert played["return_mean"] > 38


def test_the_browser_game_learns_in_chromium(monkeypatch, tmp_path):
    browser = [
        program("chromium", "google-chrome"),
        "--headless",
        "--disable-gpu",
        "--no-first-run",
    ]
    browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
    (command,) = readme_commands("browser", monkeypatch)

    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        limits = ("--stop-at", 1, "--steps", "200k", "--time-limit", "200s")
        with serving(*command[1:], "--ws-port", 0, "--allow-origin", origin, *limits) as server:
            page = f"{origin}/?fast&port={server.ports['ws_port']}"
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*browser, page], start_new_session=True, **quiet) as chromium:
                try:
                    reports = server.finish()
                finally:
                    os.killpg(chromium.pid, signal.SIGKILL)
        site.shutdown()
    assert reports[0]["return_mean"] < 0.5
    assert reports[-1]["steps"] < 200_000  # twenty balls in a row were caught


def test_a_folder_with_files_in_it_is_left_alone():
    Path("README.md").write_text("mine")
    with pytest.raises(UsageError, match="is not empty"):
        new(Path())
    assert Path("README.md").read_text() == "mine"
