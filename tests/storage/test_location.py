import pytest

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
