"""The command `python -m benchmarks.speed`."""

import json
import sys
from typing import Any

from .comparison import compare
from .machine import describe_machine
from .options import parse_options
from .report import as_record, as_table


def main() -> int:
    """Run the chosen workloads and return the exit status."""
    options = parse_options()
    machine = describe_machine()
    print(f"{machine}; rounds: {options.rounds}, of {options.seconds:g} s each", flush=True)
    records: list[dict[str, Any]] = []
    acceptable = True
    for workload in options.workloads:
        comparisons = compare(
            workload, options.pythons, options.extra_peers, options.rounds, options.seconds
        )
        acceptable &= all(comparison.acceptable for comparison in comparisons)
        print(f"\n{as_table(workload, comparisons)}\n", flush=True)
        records.append(as_record(workload, comparisons))
        if options.json_file:
            # Rewritten after each workload, so that an interruption keeps the finished ones.
            results = {"machine": machine, "seconds": options.seconds, "workloads": records}
            options.json_file.write_text(json.dumps(results, indent=2) + "\n")
    return 0 if acceptable else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
