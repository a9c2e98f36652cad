"""What to try next, by Optuna, and what to give up on."""

from statistics import median
from typing import Any

import optuna
from optuna.trial import TrialState

from paceline.tuning.outcome import START, Trial
from paceline.tuning.scoring import Stage
from paceline.tuning.space import Space

_RANDOM_TRIALS = 8
_TRIALS_BEFORE_PRUNING = 4


class Adviser:
    """Its study lives in memory, and is rebuilt from the trials that have ended."""

    def __init__(self, space: Space, ended: list[Trial], seed: int) -> None:
        self._space, self._ended = space, list(ended)
        self._asked: dict[int, optuna.Trial] = {}
        # A resumed study must not draw the first samples again.
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=(seed + 7919 * len(ended)) % 2**32
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # it would announce the study
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        for trial in ended:
            self._study.add_trial(
                optuna.trial.create_trial(
                    state=_state(trial),
                    value=trial.score,
                    params=trial.point,
                    distributions=self._distributions(trial.point),
                    intermediate_values=trial.progress,
                )
            )

    def propose(self, number: int) -> Trial:
        if number == START:
            point = self._space.starting_point()
            self._study.enqueue_trial(point)
            self._asked[number] = self._study.ask(self._distributions(point))
            return Trial(number, {}, point)
        asked = self._asked[number] = self._study.ask(self._space.distributions)
        return Trial(number, self._space.changes(asked.params), asked.params)

    def is_promising(self, trial: Trial, stage: Stage) -> bool:
        """Optuna's pruners go by a trial's best stage, but the stages measure different things."""
        trial.progress[stage.number] = stage.value
        self._asked[trial.number].report(stage.value, stage.number)
        complete = (each.progress for each in self._ended if each.state == "complete")
        rivals = [progress[stage.number] for progress in complete if stage.number in progress]
        is_safe = trial.number == START or len(rivals) < _TRIALS_BEFORE_PRUNING
        return is_safe or stage.value >= median(rivals)

    def learn(self, trial: Trial) -> None:
        self._ended.append(trial)
        self._study.tell(self._asked.pop(trial.number), trial.score, _state(trial))

    def _distributions(self, point: dict[str, Any]) -> dict[str, Any]:
        return {name: self._space.distributions[name] for name in point}


def _state(trial: Trial) -> TrialState:
    """The sampler shuns pruned trials. It would ignore failed ones, and try their like again."""
    return TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED
