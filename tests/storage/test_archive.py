import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from paceline.storage import archive
from paceline.storage.archive import DamagedError, MisfitError, Reader, Writer


def written(tree, share=1.0):
    file = io.BytesIO()
    with Writer(file) as writer:
        writer.tree("tree", tree, share)
    return file.getvalue()


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32, jnp.bfloat16])
@pytest.mark.parametrize("block_bytes", [40, 2**20])
def test_the_filled_rows_come_back_and_the_others_stay(dtype, block_bytes, monkeypatch):
    monkeypatch.setattr(archive, "_BLOCK_BYTES", block_bytes)
    values = np.arange(60).reshape(20, 3).astype(dtype)
    reader = Reader(io.BytesIO(written([jnp.asarray(values), jax.random.key(3)], share=0.61)))
    rows, key = reader.tree("tree", [jnp.ones((20, 3), dtype), jax.random.key(0)])
    np.testing.assert_array_equal(rows, np.concatenate([values[:13], np.ones((7, 3), dtype)]))
    assert key == jax.random.key(3)


@pytest.mark.parametrize(
    "like", [{"a": np.zeros((2, 4))}, {"a": np.zeros((2, 3), int)}, {"b": np.zeros((2, 3))}, {}]
)
def test_other_arrays_are_refused_by_name(like):
    with pytest.raises(MisfitError, match=r"tree\.a"):
        Reader(io.BytesIO(written({"a": np.zeros((2, 3))}))).tree("tree", like)


def test_no_flipped_bit_gives_other_values():
    tree = {"a": np.arange(5, dtype=np.int32), "b": np.float32(2)}
    data = written(tree)
    for position in range(len(data)):
        for bit in (1, 12, 128):
            flipped = bytearray(data)
            flipped[position] ^= bit
            try:
                reader = Reader(io.BytesIO(flipped))
                reader.check_complete()
            except DamagedError:
                continue
            loaded = reader.tree("tree", jax.tree.map(np.zeros_like, tree))
            jax.tree.map(np.testing.assert_array_equal, loaded, tree)
