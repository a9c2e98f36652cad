"""One side of a comparison: a library, set up one way, and what its runs measured."""

import json
import statistics
import sys
from dataclasses import asdict, dataclass, field

from .processes import CommandError, run_command
from .runners.protocol import RESULT_PREFIX, Job
from .workloads import Workload

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")
STARTUP_ALLOWANCE_SECONDS = 600


@dataclass
class Side:
    """A library on one interpreter and environment."""

    label: str
    runner: str
    python: str
    env: str
    threads: int | None = None  # None leaves the choice to the library
    env_processes: bool = False
    platforms: str = "cpu"  # JAX's
    rates: list[float] = field(default_factory=list)  # steps per second, one for each round
    versions: dict[str, str] = field(default_factory=dict)
    error: str | None = None

    @property
    def median_rate(self) -> float:
        """The median of the rounds' steps per second."""
        return statistics.median(self.rates)

    @property
    def title(self) -> str:
        """The label, with the set-up that the trials chose."""
        if self.threads is None:
            return self.label
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{self.label} ({threads}{', env processes' if self.env_processes else ''})"

    def measure(self, workload: Workload, seconds: float) -> None:
        """Add the rate of one run in a fresh process. A side that has failed is not run again."""
        if self.error:
            return
        try:
            output = self._run(workload, seconds)
            self._record(output)
        except CommandError as error:
            self.error = str(error)
        outcome = f"failed: {self.error}" if self.error else f"{self.rates[-1]:,.0f} steps/s"
        print(f"  {self.title}: {outcome}", file=sys.stderr)

    def _run(self, workload: Workload, seconds: float) -> str:
        job = Job(
            env=self.env,
            algorithm=workload.algorithm,
            envs=workload.envs,
            settings=workload.settings,
            report_every=workload.report_every,
            seconds=seconds,
            env_processes=self.env_processes,
        )
        # Otherwise the last line of a JAX error is a notice about hidden frames.
        variables = {"JAX_TRACEBACK_FILTERING": "off", "JAX_PLATFORMS": self.platforms}
        if self.threads is not None:
            variables |= dict.fromkeys(THREAD_VARIABLES, str(self.threads))
        module = f"{__package__}.runners.run_{self.runner}"
        command = [self.python, "-m", module, json.dumps(asdict(job))]
        return run_command(command, variables, timeout=seconds + STARTUP_ALLOWANCE_SECONDS)

    def _record(self, output: str) -> None:
        _, found, rest = output.partition(RESULT_PREFIX)
        if not found:
            raise CommandError("the runner ended without a result")
        result = json.loads(rest.splitlines()[0])
        self.rates.append(result["steps"] / result["seconds"])
        self.versions = result["versions"]
