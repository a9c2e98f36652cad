import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

# Set before JAX is imported, and inherited by every process that a test starts.
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"  # silent broadcasting mixes up rows
os.environ["PJRT_NPROC"] = "1"  # the tests run in parallel already
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the source again
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # most tests spend their time compiling
_cache = tempfile.TemporaryDirectory(prefix="paceline-tests-")
os.environ.setdefault("PACELINE_CACHE", _cache.name)  # never the user's own

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """A run without `out` writes under the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def optimized():
    """For tests that spend their time learning, not compiling."""
    import jax

    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


def pytest_unconfigure():
    _cache.cleanup()
