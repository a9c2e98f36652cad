"""Run folders whose curves are known."""

import json

import fsspec


def write_run(path, returns, every=100, seconds=1.0, episodes=True, **metrics):
    """An episode and a report every so many steps. Other metrics have a value for each report."""
    files, path = fsspec.url_to_fs(str(path))
    files.makedirs(path, exist_ok=True)
    logs = {"metrics.jsonl": [], "episodes.jsonl": []}
    for index, total in enumerate(returns):
        steps = every * (index + 1)
        report = {"steps": steps, "seconds": seconds * (index + 1), "return_mean": total}
        logs["metrics.jsonl"].append(report | {name: metrics[name][index] for name in metrics})
        if episodes and total is not None:
            logs["episodes.jsonl"].append({"step": steps, "return": total, "length": every})
    for name, lines in logs.items():
        text = "".join(json.dumps(line | {"format": 1}) + "\n" for line in lines)
        files.pipe_file(f"{path}/{name}", text.encode())
    files.pipe_file(f"{path}/config.toml", b'env = "Task-v0"\n')
