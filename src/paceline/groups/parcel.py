"""Sending another process all that it needs to train as this one would."""

import copyreg
import pickle
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import msgspec

from paceline.core import pickling
from paceline.core.errors import UsageError
from paceline.envs import recipes
from paceline.envs.makers import Maker
from paceline.runs.config import Config, RunSettings
from paceline.runs.order import Order

# An algorithm from a notebook is sent with the types of its settings, whose limits are these.
copyreg.pickle(msgspec.Meta, lambda meta: (partial(msgspec.Meta, **dict(meta.__rich_repr__())), ()))


@dataclass(frozen=True)
class Parcel:
    """The settings are settled here, once, so that a file edited meanwhile changes no seed."""

    recipe: bytes  # the environment, and the ids that only this process has registered
    settings: bytes

    @classmethod
    def of(cls, order: Order, config: Config) -> Self:
        if config.source.exists_already:
            raise UsageError(
                "Each seed needs an environment of its own. Pass a function that makes one."
            )
        given = {**order.changes, **order.flags}
        run = {name: getattr(config.run, name) for name in RunSettings.names()}
        settings = {k: v for k, v in run.items() if v is not None and k != "time_limit"}
        if (
            not (config.envs_were_chosen or config.preset)
            and config.run.envs == config.agent.default_envs
        ):
            del settings["envs"]  # a VectorEnv has its own number
        settings |= config.agent.as_data() | {"preset": config.preset or "none"}
        # Code goes as the user named it, since what a file defines cannot be imported by name.
        settings["algo"] = given.get("algo", config.algorithm)
        settings["encoder"] = given.get("encoder", config.agent.encoder)
        try:
            maker = Maker(given.get("env", config.source.name))
            if (recipe := recipes.pack(maker, required=False)) is None:
                raise TypeError("the environment cannot be pickled")
            return cls(recipe, pickling.dumps(settings))
        except (TypeError, RuntimeError, ValueError, pickle.PicklingError) as error:
            raise UsageError(
                f"Seeds train in other processes, and this run cannot be sent to one: {error}."
            ) from None

    def flags(self) -> dict[str, Any]:
        return {"env": recipes.unpack(self.recipe).target}

    def changes(self) -> dict[str, Any]:
        return pickle.loads(self.settings)
