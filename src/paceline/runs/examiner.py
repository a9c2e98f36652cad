"""Playing a run's policies in environments that training never touches."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from paceline.core.seeds import Stream, derive_seeds
from paceline.core.stop import Stop
from paceline.loops.connect import connect
from paceline.loops.episodes import ENDLESS_AFTER, Played, Player
from paceline.policy.policy import Policy
from paceline.runs.config import CLIENTS, Config

_EPISODES = 10


class Examiner:
    """They are opened when first needed. Every policy gets the same seeds."""

    def __init__(self, config: Config, stop: Stop, say: Callable[[str], None]) -> None:
        self._source, self._stop, self._say = config.source, stop, say
        self._episodes = config.run.eval_episodes or _EPISODES
        is_plentiful = config.source.plentiful
        self._settings = replace(
            config.run,
            seed=int(derive_seeds(config.run.seed, Stream.JUDGING, 1)[0]),
            envs=min(self._episodes, 16) if is_plentiful else 1,
            workers=0 if is_plentiful else None,
        )
        self._player: Player | None = None
        self._cleanup = ExitStack()

    def examining(self, policy: Policy) -> Iterator[Played | None]:
        """None after each short stretch of work, and then the episodes."""
        settings = self._settings
        if self._player is None:
            with self._stop.abandonable():
                batch = self._source.open(settings.request(Stream.EVALUATION_ENVS))
            self._cleanup.enter_context(closing(batch))
            lanes = connect(batch, self._stop, settings.crashes(self._say))
            self._player = Player(policy.learner, lanes, explore=False)
        limit = self._player.lanes.spec.episode_limit or ENDLESS_AFTER
        yield from self._player.playing(
            policy.state, policy.clock, self._episodes, settings.seed, limit
        )

    def close(self) -> None:
        self._cleanup.close()


def can_examine(config: Config, shares_process: bool) -> bool:
    """A second copy of a user's code in the training process could disturb the first."""
    source, settings = config.source, config.run
    if source is CLIENTS or source.exists_already or shares_process:
        return False
    if settings.eval_episodes is None:  # a lone copy may own a port, a file or a robot
        return source.plentiful or max(settings.envs, settings.members) > 1
    return settings.eval_episodes > 0
