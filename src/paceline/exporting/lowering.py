"""The walk over a jaxpr. What does not depend on an input is computed now, by JAX itself."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from paceline.core.errors import UsageError
from paceline.exporting import arithmetic, layout, rewrites
from paceline.exporting.arithmetic import Unsupported
from paceline.exporting.graph import Graph, Tensor, Value

_RULES = arithmetic.RULES | layout.RULES
_CALLS = {"checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2"}


def trace(function: Callable[..., Any], *examples: Any) -> Any:
    """A jaxpr with its constants. Without `jit`, loops of a known length come out unrolled."""
    shapes = [jax.ShapeDtypeStruct(example.shape, example.dtype) for example in examples]
    with jax.disable_jit():
        return jax.make_jaxpr(function)(*shapes)


def lower(graph: Graph, jaxpr: Jaxpr, constants: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
    """Add a jaxpr's work to the graph, and return its results."""
    variables = [*jaxpr.constvars, *jaxpr.invars]
    known = dict(zip(variables, [*constants, *inputs], strict=True))

    def read(atom: Any) -> Any:
        value = atom.val if isinstance(atom, Literal) else known[atom]
        if not isinstance(atom.aval.dtype, np.dtype):  # a constant random key
            return value
        if not atom.aval.size:
            return np.zeros(atom.aval.shape, atom.aval.dtype)
        return value if isinstance(value, Tensor) else np.asarray(value, atom.aval.dtype)

    for equation in jaxpr.eqns:
        try:
            results = _apply(graph, equation, [read(atom) for atom in equation.invars])
        except Unsupported as form:
            operation = f"{equation.primitive.name!r} {form}".strip()
            place = source_info_util.summarize(equation.source_info)
            raise UsageError(
                f"The policy uses JAX's operation {operation}, which cannot be exported."
                + (f" It comes from {place}." if place else "")
            ) from None
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _apply(graph: Graph, equation: JaxprEqn, operands: list[Value]) -> Sequence[Any]:
    primitive, given, name = equation.primitive, equation.params, equation.primitive.name
    varying = {at for at, operand in enumerate(operands) if isinstance(operand, Tensor)}
    outs: list[Any] = [variable.aval for variable in equation.outvars]

    if name in _CALLS:
        body = given["call_jaxpr"] if "call_jaxpr" in given else given["jaxpr"]
        return lower(graph, getattr(body, "jaxpr", body), getattr(body, "consts", ()), operands)
    if not any(out.size for out in outs):  # `read` stands in for what is empty
        return [None] * len(outs)
    if name in layout.RULES_FOR_ANY_VALUE and isinstance(operands[0], np.ndarray):
        return [_RULES[name](graph, outs[0], *operands, **given)]
    if not varying:
        results = primitive.bind(*operands, **given)
        return results if primitive.multiple_results else [results]

    if name in _RULES:
        if outs[0].dtype.kind not in "biuf":
            raise Unsupported(f"on {outs[0].dtype}")
        return [_RULES[name](graph, outs[0], *operands, **given)]
    if name in rewrites.REWRITES:
        rewrite = partial(rewrites.REWRITES[name], **given)
    elif name not in rewrites.REARRANGING:
        raise Unsupported
    elif varying.issubset(rewrites.REARRANGING[name]):
        rewrite = partial(rewrites.rearrange, primitive, **given)
    else:
        raise Unsupported("at a position that depends on the observation")
    simpler = trace(rewrite, *operands)
    return lower(graph, simpler.jaxpr, simpler.consts, operands)
