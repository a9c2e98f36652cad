import jax
import jax.numpy as jnp
import numpy as np
import pytest

import paceline as pl
from paceline.maths.random import make_key
from paceline.runtime import backend, concurrent
from paceline.runtime.concurrent import together


def test_parts_that_run_side_by_side_give_what_they_give_in_turn():
    def program(work, values, words):
        def row(total, _):
            key = jax.random.fold_in(make_key(words), total[0].astype(int))
            first, second = together(
                lambda: {"sum": total.sum()}, lambda: (total * jax.random.uniform(key), 7), work
            )
            return total + first["sum"] + second[0] + second[1], None

        return jax.lax.scan(row, values, length=3)[0]

    backend.start()
    given = (jnp.arange(4.0), jnp.uint32([1, 2]))
    apart, in_turn = (jax.jit(program, static_argnums=0).lower(n, *given) for n in (2**40, 0))
    assert ("callback" in apart.as_text(), "callback" in in_turn.as_text()) == (True, False)
    np.testing.assert_allclose(apart.compile()(*given), in_turn.compile()(*given), rtol=1e-6)


def test_ppo_in_halves_takes_the_steps_of_its_whole_loss(monkeypatch):
    class Whole(pl.PPO):
        def loss(self, *arguments):
            return super().loss(*arguments)

    monkeypatch.setattr(concurrent, "_WORTH_A_THREAD", 0)
    settings = {"hidden": (4,), "rollout": 8, "epochs": 2, "max_grad_norm": 0, "memory": "gru"}
    reports, options = [], {"steps": 40, "envs": 2, "save": False, "quiet": True}
    halves, whole = (
        pl.train("jax/Pendulum-v1", kind(**settings), callback=reports.append, **options)
        for kind in (pl.PPO, Whole)
    )
    leaves = (jax.tree.leaves(run.policy.state) for run in (halves, whole))
    for ours, theirs in zip(*leaves, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    reports = [report for report in reports if "value_loss" in report]  # a slow start reports too
    ours, theirs = reports[0], reports[len(reports) // 2]
    assert ours.keys() == theirs.keys()
    assert (ours["value_loss"], ours["kl"]) == pytest.approx(
        (theirs["value_loss"], theirs["kl"]), 1e-3
    )
