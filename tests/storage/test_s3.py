"""A run folder in S3, played by a moto server on loopback."""

import logging
import os
import threading
from pathlib import Path

import pytest
import s3fs
from moto.server import ThreadedMotoServer

import paceline as pl
from paceline.storage import locks
from paceline.storage.location import Location
from tests.cli.calling import TINY, paceline
from tests.envs.driving import assert_same
from tests.runs.running import interrupt_at, lines_of, train

URL = "s3://bucket/my run"


@pytest.fixture(autouse=True)
def store(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    logging.getLogger("werkzeug").disabled = True
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(locks, "_BEAT_SECONDS", 0.2)
    files = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    files.mkdir("bucket")
    yield files
    files.rm("bucket", recursive=True)
    server.stop()


def test_train_resume_eval_and_load(store):
    options = {"steps": 300, "checkpoint_every": 80, "workers": 0}
    whole = train("CartPole-v1", out="whole", **options)
    assert train("CartPole-v1", out=URL, callback=interrupt_at(150), **options).path == URL
    assert paceline(f"train CartPole-v1 {TINY} --out '{URL}'").status == 2
    assert paceline(f"train --resume --out '{URL}' --json").lines[-1]["run"] == URL
    assert_same(pl.load(URL).state, whole.policy.state)
    assert paceline(f"eval '{URL}' --checkpoint best --episodes 1").status == 0
    store.get_file(f"{URL}/episodes.jsonl", "episodes.jsonl")
    assert lines_of("episodes.jsonl") == lines_of("whole/episodes.jsonl")
    remote = {name.removeprefix("bucket/my run/") for name in store.find(URL)}
    local = {str(x.relative_to("whole")) for x in Path("whole").rglob("*") if x.is_file()}
    assert {x for x in remote if "/" not in x} == {x for x in local if "/" not in x}
    assert sum(name.endswith(".npz") for name in remote) == 3


def test_a_live_writer_keeps_its_folder_and_a_dead_one_loses_it():
    first = locks.lock(Location.of(URL))
    with pytest.raises(pl.UsageError, match="Another process"):
        locks.lock(Location.of(URL))
    first._released.set()  # it stops beating, as if killed
    first._thread.join()  # a beat may be under way
    second = locks.lock(Location.of(URL))
    with pytest.raises(pl.RunError, match="taken over"):
        first.confirm()
    first.release()
    second.confirm()
    second.release()
    assert not any(thread.name == "paceline-lease" for thread in threading.enumerate())


def test_a_write_that_fails_leaves_the_old_file():
    def fail_midway():
        with file.writing() as draft:
            draft.write(b"half")
            raise KeyboardInterrupt

    file = Location.of(URL) / "file"
    file.write(b"old")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert file.read() == b"old"


def test_a_bucket_that_does_not_exist_is_named_and_not_made(store):
    with pytest.raises(pl.UsageError, match="s3://misspelt/run"):
        train("CartPole-v1", out="s3://misspelt/run")
    assert store.ls("") == ["bucket"]
