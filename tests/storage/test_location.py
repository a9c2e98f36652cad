import pytest

from paceline.core.errors import UsageError
from paceline.storage.location import Location
from tests.cli.calling import paceline


@pytest.mark.parametrize("store", ["", "memory://"])
@pytest.mark.parametrize("name", ["r*", "r[1]", "é b"])
def test_a_name_is_never_a_pattern(store, name, tmp_path):
    root = Location.of(f"{store}{tmp_path.name}")
    for folder in (name, "r1"):
        (root / folder / "old").write(folder.encode())
    (root / name / "old").rename(root / name / "new")
    assert ((root / name).names(), (root / "r1").names()) == (["new"], ["old"])
    assert (root / name / "new").read() == name.encode()


def test_removing_what_is_absent_needs_no_particular_error(monkeypatch):
    absent = Location.of("memory://absent")
    monkeypatch.setattr(absent.system, "rm_file", pytest.fail)  # FTP raises an error of its own
    absent.remove()


def test_a_password_is_in_no_message():
    assert (
        str(Location.of("memory://ann:s3@cret@host/runs") / "a") == "memory://ann:***@host/runs/a"
    )
    with pytest.raises(UsageError, match=r"nowhere://ann:\*\*\*@host"):
        Location.of("nowhere://ann:secret@host")
    run = "memory://ann:secret@host/run"
    train = f"train jax/CartPole-v1 --algo a2c --steps 400 --json --out {run}"
    others = f"eval {run} --json --against {run}", f"plot {run}", f"plot {run}/absent"
    for command, status in zip((train, train, *others), (0, 2, 0, 0, 2), strict=True):
        result = paceline(command)
        assert (result.status, "secret" in result.out + result.err) == (status, False), command
