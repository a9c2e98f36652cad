"""Opening and stepping environments as the loop does, without an agent."""

from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import SyncVectorEnv

from paceline.core import actions
from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Stop
from paceline.core.types import Action
from paceline.envs import sources
from paceline.envs.crashes import Crashes
from paceline.loops.connect import connect


def opened(env, copies=2, workers=0, seed=0, limit=None, **env_args):
    request = sources.Request(copies, workers, seed, env_args, limit)
    return closing(sources.resolve(env).open(request))


def vector(make, copies=2, **options):
    return SyncVectorEnv([make] * copies, **options)


def experience(env, rows, choices=None, seed=0, **options):
    """The first row and `rows` more, each array with the axes [row, copy].

    Without `choices`, the action is the first that the mask allows.
    """
    with opened(env, seed=seed, **options) as batch:
        lanes = connect(batch, Stop(), Crashes())
        middle = jnp.zeros((batch.count, actions.dimensions(batch.spec.action_space)))
        if choices is None:
            groups = len(actions.choice_counts(batch.spec.action_space))
            choices = np.zeros((rows, batch.count, groups), np.int32)

        def row(carry, chosen):
            state, step = carry
            if step.mask is not None:
                chosen = step.mask.argmax(axis=1, keepdims=True)
            state, step, _ = lanes.step(state, step, Action(chosen, middle))
            return (state, step), step

        def program(reset):
            state, first = lanes.begin(reset)
            return first, jax.lax.scan(row, (state, first), choices)[1]

        reset = lanes.reset(derive_seeds(seed, Stream.TRAINING_ENVS, batch.count))
        first, rest = lanes.run(jax.jit(program), reset)
        lanes.raise_failure()
        return jax.tree.map(lambda a, b: np.concatenate([np.asarray(a)[None], b]), first, rest)


def assert_same(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
