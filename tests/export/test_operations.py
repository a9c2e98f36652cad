"""What a user's own network may do, against JAX, on both runtimes."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from paceline_client.operations import OPERATIONS

import paceline as pl
from paceline.exporting.graph import Graph, Tensor
from paceline.exporting.lowering import lower, trace
from tests.export.playing import onnx_runtime

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(3, 4, 6)).astype(np.float32)
INDICES = RANDOM.permutation(np.arange(-7, 8, dtype=np.int32)).reshape(3, 5)
TABLE, KERNEL = (RANDOM.normal(size=shape).astype(np.float32) for shape in ((6, 4), (2, 2, 4)))

ACTIVATIONS = "celu hard_swish hard_tanh log_sigmoid log_softmax mish relu6 selu softmax softplus"
FUNCTIONS = "abs ceil cos exp2 expm1 floor negative round sign sin square tan"

CASES = {
    "activations": lambda x, i: [
        *(getattr(jax.nn, name)(x) for name in ACTIVATIONS.split()),
        jax.nn.gelu(x, approximate=False),
        jax.nn.sigmoid(100 * x),
    ],
    "functions": lambda x, i: [
        *(getattr(jnp, name)(x) for name in FUNCTIONS.split()),
        *(abs(x) ** 1.5, (abs(x) + 1) ** -2, x**0, x % 0.7, lax.clamp(-0.5, x, x.mean())),
        jnp.linalg.norm(x),
    ],
    "integers": lambda x, i: [
        *(i // 3, i % 3, lax.div(i, -2), abs(i), i**2, (3 * x).astype(int), i.sum(), i.prod()),
        *(i.astype(np.uint8) * 100, i.astype(np.uint32) // 5, i.astype(bool), i.cumsum()),
    ],
    "logic": lambda x, i: [
        *((x > 0) ^ (x <= 1), (x < 0).all(axis=0), (i >= 6).any(), (i != 0) == (i > 2)),
        *(jnp.isfinite(jnp.log(x)), jnp.where(i[0] > 0, x > 0, x < 1), jax.nn.one_hot(i, 4)),
    ],
    "reductions": lambda x, i: [
        *(x.min(), x.prod(axis=0), x.var(axis=1), x.argmin(axis=0), (x > 0).argmax(axis=1)),
        *(x[:1].sum(axis=0), x[:0].sum(axis=0), lax.cumsum(x, 1, reverse=True)),
    ],
    "products": lambda x, i: [
        *(x @ TABLE, TABLE @ x, x @ x.T, x[0] @ x[1], jnp.outer(TABLE[0], x[0]), i @ i),
        *(jnp.einsum("ab,ba->a", x, TABLE), jnp.einsum("bac,ad->dac", TABLE[..., None], x)),
        jnp.einsum("abc,ad->adb", KERNEL, x[:2]),
    ],
    "indexing": lambda x, i: [
        *(jnp.asarray(TABLE)[i], x[:, i], x[i[0]], x[i, i[::-1]], x[1:, 1::2], x[::-1]),
        *(x[np.array([2, 0])], jnp.take(x, i, axis=1), lax.dynamic_slice(x, (1, 2), (2, 2))),
        jnp.take_along_axis(x, i[:4, None] % 6, axis=1),
    ],
    "rearranging": lambda x, i: [
        *(jnp.pad(x, 1, constant_values=2), jnp.pad(x, 1, "reflect"), jnp.roll(x, 2, axis=1)),
        *(jnp.tile(x, (2, 1)), x.repeat(2, axis=0), x.at[1].set(x[0]), x.at[:, 2:4].set(0)),
        *(jnp.stack([x, TABLE.T], axis=1), *jnp.unstack(x), x.ravel("F"), jnp.tril(x), TABLE),
        lax.dynamic_update_slice(x, x[:2, :2], (1, 1)),
    ],
    "windows": lambda x, i: [
        lax.conv_general_dilated(
            x.T.reshape(2, 3, 4),
            KERNEL,
            (1,),
            [(2, 1)],
            rhs_dilation=(2,),
            dimension_numbers=("NWC", "WIO", "NWC"),
            feature_group_count=2,
        ),
        lax.reduce_window(x, -np.inf, lax.max, (2, 3), (1, 2), "SAME"),
        lax.reduce_window(x, np.inf, lax.min, (2, 2), (2, 1), "VALID", window_dilation=(1, 3)),
        jax.image.resize(x, (2, 3), "linear"),
    ],
    "calls": lambda x, i: [
        jax.checkpoint(jnp.tanh)(x),
        lax.fori_loop(0, 3, lambda n, y: y * x + n, x),
        x + jax.random.normal(jax.random.key(0), x.shape),
        *lax.optimization_barrier((x, i)),
    ],
}


def graph_of(function):
    inputs = [Tensor("x", VALUES.shape[1:], VALUES.dtype), Tensor("i", (5,), INDICES.dtype)]
    graph, traced = Graph(inputs), trace(function, *inputs)
    results = lower(graph, traced.jaxpr, traced.consts, inputs)
    graph.finish({f"result.{n}": result for n, result in enumerate(results)})
    return graph


def with_numpy(graph):
    values = graph.constants | {"x": VALUES, "i": INDICES}
    with np.errstate(all="ignore"):
        for operation, inputs, output, attributes in graph.nodes:
            values[output] = OPERATIONS[operation](*(values[x] for x in inputs), **attributes)
    return [values[output.name] for output in graph.outputs]


def with_onnxruntime(graph):
    pytest.importorskip("onnx")
    from paceline.exporting.onnx_file import encode

    Path("graph.onnx").write_bytes(encode(graph, {}))
    return onnx_runtime("graph.onnx").run(None, {"x": VALUES, "i": INDICES})


@pytest.mark.parametrize("case", CASES)
def test_both_runtimes_compute_what_jax_does(case):
    expected, graph = jax.jit(jax.vmap(CASES[case]))(VALUES, INDICES), graph_of(CASES[case])
    for run in (with_numpy, with_onnxruntime):
        for n, (found, wanted) in enumerate(zip(run(graph), expected, strict=True)):
            place = f"result {n} {run.__name__}"
            assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), place
            np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5, err_msg=place)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, i: jnp.sort(x), "'sort', which cannot be exported.*test_operations.py"),
        (lambda x, i: lax.while_loop(lambda y: y < 9, jnp.exp, x[0, 0]), "'while'"),
        (lambda x, i: i & 3, "'and' on the bits of integers"),
        (lambda x, i: x.at[i[0]].set(0), "at a position that depends on the observation"),
        (lambda x, i: x.astype(jnp.bfloat16), "on bfloat16"),
        (lambda x, i: lax.conv_transpose(x[None, :, :2], KERNEL, (2,), "SAME"), "transposed"),
    ],
)
def test_any_other_operation_is_refused_by_name(function, message):
    with pytest.raises(pl.UsageError, match=message):
        graph_of(function)
