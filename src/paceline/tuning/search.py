"""Running a study: its trials, and then the retest of the best."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from paceline.core.errors import RunError
from paceline.core.stop import Stop
from paceline.groups.crew import Assignment, Crew
from paceline.groups.folder import recorded
from paceline.groups.parcel import Parcel
from paceline.groups.wording import Errors
from paceline.runs.config import RunSettings
from paceline.runs.display import Display
from paceline.runs.order import Order
from paceline.runs.trainer import Callback
from paceline.tuning import wording
from paceline.tuning.adviser import Adviser
from paceline.tuning.outcome import BEST, TRIALS, Record, Study, Trial
from paceline.tuning.planning import SETTINGS, Plan, plan
from paceline.tuning.scoring import Stage, score_seeds


def run_study(order: Order, quiet: bool, on_trial: Callback | None) -> Study:
    stop, display = Stop(), Display(None, None, quiet)
    with stop.on_signals(), ExitStack() as stack:
        with stop.abandonable():
            config, settings, _, folder = planned = plan(order, stack)
            search = _Search(planned, Parcel.of(order, config), display, on_trial)
        location, record = folder.location, search.record
        most = max(settings.trials - len(record.trials), 2 * settings.seeds)
        crew = Crew(most, settings.threads, stop, settings.time_limit)
        stack.enter_context(recorded(config, location / SETTINGS))
        stack.enter_context(closing(crew))
        display.say(wording.opening(planned, crew.size, len(record.trials)))
        crew.run(search.trials())
        crew.run(search.retests())
        if record.best is None and not crew.is_interrupted:
            raise RunError(f"Every trial failed. Their errors are in {location / TRIALS}.")
        study = Study(
            location.for_users,
            (location / BEST).for_users if record.best else None,
            record.trials,
            record.best,
            record.start,
            "signal" if stop.signal else "time_limit" if crew.is_interrupted else None,
            stop.signal,
        )
        display.say(wording.closing(study, config))
        return study


class _Search:
    def __init__(
        self, planned: Plan, parcel: Parcel, display: Display, on_trial: Callback | None
    ) -> None:
        self._config, self._settings, space, self._folder = planned
        self._parcel, self._display, self._on_trial = parcel, display, on_trial
        self.record = Record.read(self._folder.location / TRIALS)
        self._adviser = Adviser(space, self.record.trials, self._settings.seed)
        self._errors = Errors()
        # Every trial has the same seeds, so that luck tells less in comparing them.
        self._seeds = [self._settings.seed + i for i in range(self._settings.seeds)]

    def trials(self) -> Iterator[Assignment]:
        ended = {trial.number for trial in self.record.trials}
        for number in (n for n in range(self._settings.trials) if n not in ended):
            trial = self._adviser.propose(number)
            yield Assignment(
                partial(score_seeds, self._parcel, trial.settings, self._seeds),
                partial(self._hear, trial),
                partial(self._end, trial),
                partial(self._fail, trial),
            )

    def retests(self) -> Iterator[Assignment]:
        """The best was picked for its score, luck included. Fresh seeds show what is left."""
        contenders = (self.record.best, self.record.start)
        for trial in {x.number: x for x in contenders if x and x.state == "complete"}.values():
            fresh = (seed + len(self._seeds) for seed in self._seeds)
            for seed in [seed for seed in fresh if seed not in trial.retests]:
                yield Assignment(
                    partial(score_seeds, self._parcel, trial.settings, [seed]),
                    lambda _: True,
                    partial(self._end_retest, trial, seed),
                    partial(self._fail_retest, trial, seed),
                )

    def _hear(self, trial: Trial, stage: Stage | None) -> bool:
        return stage is None or self._adviser.is_promising(trial, stage)

    def _end(self, trial: Trial, scores: list[float]) -> None:
        trial.scores = scores
        trial.state = "complete" if len(scores) == len(self._seeds) else "pruned"
        self._keep(trial)
        self._display.say(wording.trial_line(trial, trial is self.record.best))

    def _fail(self, trial: Trial, error: str) -> None:
        trial.state, trial.error = "failed", error
        self._keep(trial)
        self._display.warn(f"{wording.trial_line(trial, False)}\n  {self._errors.worded(error)}")

    def _end_retest(self, trial: Trial, seed: int, scores: list[float]) -> None:
        (trial.retests[seed],) = scores
        self._save()

    def _fail_retest(self, trial: Trial, seed: int, error: str) -> None:
        self._display.warn(
            f"Trial {trial.number} failed on fresh seed {seed}, which its score leaves out: "
            f"{self._errors.worded(error)}"
        )

    def _keep(self, trial: Trial) -> None:
        self._adviser.learn(trial)
        self.record.trials.append(trial)
        self._save()
        if self._on_trial:
            self._on_trial(trial.as_data())

    def _save(self) -> None:
        self._folder.lock.confirm()
        if best := self.record.best:
            run = {name: getattr(self._settings, name) for name in RunSettings.names()}
            config = replace(
                self._config,
                agent=replace(self._config.agent, **best.settings),
                run=replace(RunSettings(**run), time_limit=None, eval_episodes=None),
            )
            text = f"# Trial {best.number} of `paceline tune`\n{config.as_toml()}"
            (self._folder.location / BEST).write(text.encode())
        self.record.write(self._folder.location / TRIALS)
