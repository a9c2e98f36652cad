"""Programs that some tests need. CI installs them all, and so may skip none."""

import os
import shutil

import pytest


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("PACELINE_TEST_ALL") else pytest.skip)(
        f"needs {names[0]}"
    )
