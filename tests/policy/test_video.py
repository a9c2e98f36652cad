"""--video and --render."""

import sys
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest

import paceline as pl
from paceline.evaluation import vary, video
from tests.cli.calling import paceline
from tests.envs import jax_toys, toys
from tests.policy.untrained import untrained_for

imageio_ffmpeg = pytest.importorskip("imageio_ffmpeg")
pytestmark = pytest.mark.filterwarnings("ignore:os.fork")  # from imageio's reader


class Brightening(toys.Count):
    metadata: ClassVar = {"render_modes": ["rgb_array", "human"], "render_fps": 10}

    def __init__(self, length=3, render_mode=None):
        super().__init__(length)
        self.render_mode = render_mode

    def render(self):
        return np.full((15, 21, 3), 50 * self.count, np.uint8)


class Failing(Brightening):
    def render(self):
        return super().render() if self.count < 2 else 1 / 0


@pytest.fixture(scope="module")
def policy():
    return untrained_for(toys.Count)


def watch(path):
    """The frame rate, and the brightness of each frame's corner."""
    frames = imageio_ffmpeg.read_frames(str(path))
    return next(frames)["fps"], [round(frame[0] / 50) for frame in frames]


@pytest.mark.parametrize("file", ["films/a.mp4", "a.GIF"])
def test_a_video_holds_each_frame_of_the_first_episodes_at_their_own_rate(policy, file):
    result = pl.evaluate(policy, Brightening, episodes=3, video=file, video_episodes=2)
    assert (result.returns, result.videos) == ([3] * 3, (Path(file),))
    assert watch(file) == (10, [0, 1, 2, 3] * 2)


def test_each_row_and_side_has_its_own_file(policy):
    vary(policy, {"length": [2]}, Brightening, against=policy, episodes=1, video="a.mp4")
    films = {path.name: watch(path)[1] for path in Path().iterdir()}
    assert films == {"a-length=2.mp4": [0, 1, 2], "a-length=2-against.mp4": [0, 1, 2]}


def test_a_built_in_jax_task_is_filmed_by_naming_gymnasiums_without_a_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    origin = {"env": "jax/Pendulum-v1", "env_is_id": True, "max_episode_steps": 4}
    untrained_for(gym.make("Pendulum-v1"), origin=origin).save("policy.safetensors")
    assert "paceline eval RUN Pendulum-v1" in paceline("eval . --video a.mp4").err
    assert paceline("eval . Pendulum-v1 --episodes 1 --video a.mp4").status == 0
    rate, frames = watch("a.mp4")
    assert (rate, len(frames)) == (30, 5)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (Failing, {}, "could not be drawn: ZeroDivisionError"),
        (toys.Count, {}, 'must take render_mode="rgb_array"'),
        (jax_toys.Count, {}, "this is a JAX environment"),
        (Brightening, {"video": "a.avi"}, r"A video is \.mp4 or \.gif"),
        (Brightening, {"render": True}, "--video or --render"),
        (Brightening, {"video_episodes": 0}, "video_episodes cannot be 0"),
    ],
)
def test_a_failure_says_why_and_leaves_an_older_video_whole(policy, env, options, message):
    Path("a.mp4").write_text("older")
    with pytest.raises(pl.UsageError, match=message):
        pl.evaluate(policy, env, **{"video": "a.mp4"} | options)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.mp4": "older"}


def test_a_failure_of_ffmpeg_is_noticed(policy, monkeypatch):
    monkeypatch.setitem(video._FORMATS, ".mp4", "-c:v absent")
    with pytest.raises(pl.UsageError, match=r"FFmpeg could not write the video: .*absent"):
        pl.evaluate(policy, Brightening, episodes=1, video="a.mp4")
    assert not Path("a.mp4").exists()


def test_the_missing_extra_is_named(policy, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(pl.UsageError, match=r'pip install "\.\[video\]"'):
        pl.evaluate(policy, Brightening, video="a.mp4")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_needs_a_display_and_shows_one_copy(policy, monkeypatch):
    def make(render_mode=None):
        modes.append(render_mode)
        return Brightening(render_mode=render_mode)

    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    modes = []
    with pytest.raises(pl.UsageError, match="no display"):
        pl.evaluate(policy, make, render=True)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    modes.clear()
    assert (pl.evaluate(policy, make, episodes=4, render=True).mean, modes) == (3, ["human"])
