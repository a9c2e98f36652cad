import pytest

from paceline.core.errors import UsageError
from paceline.storage.location import Location


@pytest.mark.parametrize("store", ["", "memory://"])
@pytest.mark.parametrize("name", ["r*", "r[1]", "é b"])
def test_a_name_is_never_a_pattern(store, name, tmp_path):
    root = Location.of(f"{store}{tmp_path.name}")
    for folder in (name, "r1"):
        (root / folder / "old").write(folder.encode())
    (root / name / "old").rename(root / name / "new")
    assert ((root / name).names(), (root / "r1").names()) == (["new"], ["old"])
    assert (root / name / "new").read() == name.encode()


def test_a_password_is_in_no_message():
    assert (
        str(Location.of("memory://ann:s3@cret@host/runs") / "a") == "memory://ann:***@host/runs/a"
    )
    with pytest.raises(UsageError, match=r"nowhere://ann:\*\*\*@host"):
        Location.of("nowhere://ann:secret@host")
