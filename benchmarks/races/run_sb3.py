"""Trains with Stable-Baselines3 until the mark."""

import time

import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule

from .race import FinishLine, print_result, read_entry


class Watch(BaseCallback):
    def __init__(self, line: FinishLine) -> None:
        super().__init__()
        self._line = line

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if "episode" in info:
                self._line.add(info["episode"]["r"])
        return not self._line.crossed


def main() -> None:
    race, rival, seed = read_entry()
    env = make_vec_env(race.env, rival.envs, seed, env_kwargs={"disable_env_checker": True})
    falling = {name: LinearSchedule(start, 0, 1) for name, start in rival.falling.items()}
    algorithm = getattr(stable_baselines3, rival.algorithm)
    model = algorithm("MlpPolicy", env, seed=seed, device="cpu", **rival.settings, **falling)
    line, started = FinishLine(race), time.perf_counter()
    model.learn(rival.steps, Watch(line), log_interval=None)
    print_result(line, time.perf_counter() - started)


if __name__ == "__main__":
    main()
