"""Training the seeds of a group."""

import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from paceline.core.errors import RunError
from paceline.core.stop import Stop
from paceline.groups.child import Tell
from paceline.groups.crew import Assignment, Crew
from paceline.groups.folder import recorded
from paceline.groups.outcome import Group, PackedRun
from paceline.groups.parcel import Parcel
from paceline.groups.planning import ERROR, SETTINGS, Plan, plan
from paceline.groups.wording import Errors, command, describe_scores
from paceline.runs.display import Display, format_return
from paceline.runs.ending import REASONS
from paceline.runs.opening import run_training
from paceline.runs.order import Order
from paceline.runs.trainer import Callback, wants_more
from paceline.storage import names


def run_group(order: Order, quiet: bool, callback: Callback | None) -> Group:
    started, stop = time.perf_counter(), Stop()
    with stop.on_signals(), ExitStack() as stack:
        with stop.abandonable():
            config, settings, folder = planned = plan(order, stack)
            parcel = Parcel.of(order, config)
        crew = Crew(settings.seeds, settings.threads, stop, settings.time_limit)
        if folder:
            stack.enter_context(
                recorded(replace(config, run=settings.storable()), folder / SETTINGS)
            )
        stack.enter_context(closing(crew))
        display = Display(settings.steps * settings.seeds, settings.time_limit, quiet)
        stack.enter_context(display)
        pace = f"seeds: {settings.seeds}, {crew.size} at a time"
        display.say(f"Training {config.described(pace)}")
        if folder:
            display.say(f"Group folder: {folder}")
        seeds = _Seeds(planned, crew, stop, display, callback, started)
        crew.run(seeds.assignment(seed, parcel) for seed in seeds.numbers)
        return seeds.finish()


def _train_seed(parcel: Parcel, seed: int, order: Order, tell: Tell) -> PackedRun:
    order = replace(order, flags=parcel.flags() | {"seed": seed}, changes=parcel.changes())
    return PackedRun.of(run_training(order, True, tell))


class _Seeds:
    """Follows them as they report and end."""

    def __init__(
        self,
        planned: Plan,
        crew: Crew,
        stop: Stop,
        display: Display,
        callback: Callback | None,
        started: float,
    ) -> None:
        self._config, self._settings, self._folder = planned
        self._crew, self._stop, self._display = crew, stop, display
        self._callback, self._started = callback, started
        self.numbers = list(range(self._settings.seed, self._settings.seed + self._settings.seeds))
        self._latest: dict[int, dict[str, Any]] = {}
        self._runs: dict[int, PackedRun] = {}
        self._errors: dict[int, str] = {}
        self._wording = Errors()

    def assignment(self, seed: int, parcel: Parcel) -> Assignment:
        order = Order({}, {}, parent=self._settings.started_from, save=False)
        if self._folder:  # `plan` has refused a group that is not to be resumed
            out = names.seed_folder(self._folder, seed).for_users
            order = replace(order, out=out, resume=True, save=True)
        return Assignment(
            partial(_train_seed, parcel, seed, order),
            partial(self._hear, seed),
            partial(self._end, seed),
            partial(self._fail, seed),
        )

    def finish(self) -> Group:
        stop, folder = self._stop, self._folder
        is_whole = len(self._runs) + len(self._errors) == len(self.numbers) and not any(
            run.facts["stopped_by"] == "time_limit" for run in self._runs.values()
        )
        group = Group(
            folder.for_users if folder else None,
            self.numbers,
            dict(sorted(self._errors.items())),
            time.perf_counter() - self._started,
            "signal" if stop.signal else None if is_whole else "time_limit",
            stop.signal,
            dict(sorted(self._runs.items())),
        )
        if group.returns:
            so_far = " so far" if group.stopped_by else ""
            self._display.say(f"Return{so_far}: {describe_scores(list(group.returns.values()))}")
        if group.stopped_by:
            again = command("train --resume --out", folder, self._config)
            how = f". To go on: {again}" if folder else ""
            self._display.say(REASONS[group.stopped_by] + how)
        if group.errors:
            where = f" Each has its error in {folder}/seed-N/{ERROR}." if folder else ""
            listed = ", ".join(map(str, group.errors))
            self._display.warn(f"Seeds that failed, and are not counted: {listed}.{where}")
        return group

    def _hear(self, seed: int, metrics: dict[str, Any]) -> bool:
        self._latest[seed] = metrics
        reports, ended = self._latest.values(), self._runs.keys() | self._errors.keys()
        returns = [x["return_mean"] for x in reports if x["return_mean"] is not None]
        speeds = (x["steps_per_second"] for k, x in self._latest.items() if k not in ended)
        self._display.show(
            {name: sum(x[name] for x in reports) for name in ("steps", "crashes")}
            | {"steps_per_second": sum(speeds), "return_mean": fmean(returns) if returns else None}
        )
        return wants_more(self._callback, {"seed": seed} | metrics)

    def _end(self, seed: int, run: PackedRun) -> None:
        facts = run.facts
        if facts["stopped_by"] == "signal":
            if self._stop.signal:
                facts["signal"] = self._stop.signal
            elif self._crew.is_interrupted:
                facts |= {"stopped_by": "time_limit", "signal": None}
            else:
                return self._fail(seed, f"Signal {facts['signal']} stopped this seed alone.")
        self._runs[seed] = run
        self._latest[seed] = facts
        if self._folder:
            (names.seed_folder(self._folder, seed) / ERROR).remove()
        return self._display.say(
            f"Seed {seed}: {REASONS[facts['stopped_by']].lower()} after {facts['steps']:,} steps; "
            f"recent mean return {format_return(facts['return_mean'])}"
        )

    def _fail(self, seed: int, error: str) -> None:
        self._errors[seed] = error
        self._display.warn(f"Seed {seed} failed: {self._wording.worded(error)}")
        if self._folder:
            try:
                (names.seed_folder(self._folder, seed) / ERROR).write(f"{error}\n".encode())
            except RunError as problem:  # the other seeds may yet succeed
                self._display.warn(str(problem))
