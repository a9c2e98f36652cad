"""Making an environment that shows itself, in a window or on film.

What goes wrong is raised as a `UsageError`. Any other error would count as the environment's crash.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from paceline.core.errors import UsageError, missing_extra
from paceline.envs import physics
from paceline.envs.makers import Maker, UnknownArgumentError, is_single
from paceline.evaluation.video import Video

_USUAL_RATE = 30  # frames a second, where an environment states none
_GL_ADVICE = (
    " MuJoCo draws with OpenGL. Without a display, install EGL (libegl1 on Debian), or install "
    "OSMesa and set MUJOCO_GL=osmesa."
)


def in_window(maker: Maker) -> Any:
    env = _make(maker, "human")
    return _Watched(env) if is_single(env) else env


class Camera:
    """Films the first episodes, also if the environment has to be made again in between."""

    def __init__(self, video: Video, episodes: int) -> None:
        self.video, self.episodes_left = video, episodes

    def __call__(self, maker: Maker) -> Any:
        env = _make(maker, "rgb_array")
        return _Filmed(env, self) if is_single(env) else env


class _Watched(gym.Wrapper):
    def reset(self, **arguments: Any) -> Any:
        if self.render_mode != "human" or "human" not in self.metadata.get("render_modes", ()):
            raise _lacks_mode(self, "human")
        # Without a display MuJoCo aborts the process, and pygame draws where nobody can see.
        has_driver = "SDL_VIDEODRIVER" in os.environ and physics.model_of(self) is None
        if _is_headless() and not has_driver:
            raise UsageError("There is no display to open a window on. Record with --video FILE.")
        try:
            return self.env.reset(**arguments)
        except gym.error.DependencyNotInstalled as error:
            raise _lacks_package(self, error) from None


class _Filmed(gym.Wrapper):
    def __init__(self, env: gym.Env, camera: Camera) -> None:
        super().__init__(env)
        self._camera, self._is_rolling = camera, False
        self._opening: np.ndarray | None = None

    def reset(self, **arguments: Any) -> Any:
        outcome = self.env.reset(**arguments)
        self._is_rolling = self._camera.episodes_left > 0
        if self._is_rolling:
            with _drawing_off_screen():
                self._opening = self._frame()  # held back, as not every reset leads to an episode
        return outcome

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        if self._is_rolling:
            camera, rate = self._camera, self.metadata.get("render_fps") or _USUAL_RATE
            if self._opening is not None:
                camera.video.add(self._opening, rate)
                camera.episodes_left, self._opening = camera.episodes_left - 1, None
            camera.video.add(self._frame(), rate)
        return outcome

    def _frame(self) -> np.ndarray:
        try:
            frame = np.array(self.env.render())  # a copy, as it may draw over its last frame
        except NotImplementedError:
            raise _lacks_mode(self, "rgb_array") from None
        except gym.error.DependencyNotInstalled as error:
            raise _lacks_package(self, error) from None
        except Exception as error:
            advice = "" if physics.model_of(self) is None else _GL_ADVICE
            raise UsageError(f"{_name(self)} could not be drawn: {error!r}.{advice}") from error
        if not frame.ndim:
            raise _lacks_mode(self, "rgb_array")
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or frame.dtype != np.uint8:
            raise UsageError(
                f"render() must return uint8 of shape (height, width, 3), not {frame.dtype} of "
                f"shape {frame.shape}."
            )
        return frame[..., :3]


def _make(maker: Maker, mode: str) -> Any:
    with suppress(UnknownArgumentError):
        return replace(maker, env_args=maker.env_args | {"render_mode": mode})()
    return maker()  # a function may set the mode itself


def _is_headless() -> bool:
    return sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))


@contextmanager
def _drawing_off_screen() -> Iterator[None]:
    """These are read at the first frame. Left set, they would change how workers import MuJoCo."""
    backends = {"MUJOCO_GL": "egl", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
    added = backends.keys() - os.environ.keys() if _is_headless() else set()
    os.environ.update({name: backends[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _name(env: gym.Env) -> str:
    return type(env.unwrapped).__name__


def _lacks_mode(env: gym.Env, mode: str) -> UsageError:
    return UsageError(
        f'{_name(env)} cannot be drawn. It must take render_mode="{mode}" or have been made with '
        'it, list that in metadata["render_modes"], and draw in render().'
    )


def _lacks_package(env: gym.Env, error: Exception) -> UsageError:
    if "pygame" in str(error):
        return missing_extra(f"Drawing {_name(env)}", "video")
    return UsageError(f"{_name(env)} could not be drawn: {error}")
