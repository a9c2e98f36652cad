"""Streaming frames through FFmpeg into an MP4 or a GIF."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from paceline.core.errors import UsageError, missing_extra
from paceline.storage.location import Location

_FORMATS = {
    # Players want this pixel format, which needs even sides.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -pix_fmt yuv420p -movflags +faststart",
    # Browsers slow down a GIF of over 50 frames a second, so frames are dropped to keep its pace.
    # One palette for all frames would have FFmpeg hold them until the last. With one for each,
    # its storing of only what has changed would confuse colours that have the same index.
    ".gif": "-vf fps=min(source_fps\\,50),split[a][b];[a]palettegen=stats_mode=single[p];"
    "[b][p]paletteuse=new=1:dither=none -gifflags 0",
}


class Video:
    """FFmpeg is run directly, as imageio's writer does not say whether it succeeded."""

    def __init__(self, draft: Path) -> None:
        try:
            import imageio_ffmpeg  # type: ignore[import-untyped, unused-ignore]
        except ImportError:
            raise missing_extra("Recording a video", "video") from None
        self._program, self._draft = imageio_ffmpeg.get_ffmpeg_exe(), draft
        self._log = draft.with_suffix(".log")
        self._encoder: subprocess.Popen[bytes] | None = None

    def add(self, frame: np.ndarray, rate: float) -> None:
        if self._encoder is None:
            self._encoder, self._shape = self._start(frame, rate), frame.shape
        if frame.shape != self._shape:
            raise UsageError(
                f"The frames of a video must be of one size, but {frame.shape} followed "
                f"{self._shape}."
            )
        assert self._encoder.stdin is not None
        try:
            self._encoder.stdin.write(frame.tobytes())
        except OSError:
            self.finish()
            raise

    def finish(self) -> None:
        if self._encoder is None:
            raise UsageError("There is nothing to record: the environment made no step.")
        self._encoder.communicate()
        if status := self._encoder.returncode:
            reason = self._log.read_text(errors="replace").strip() or f"status {status}"
            raise UsageError(f"FFmpeg could not write the video: {reason}")

    def abandon(self) -> None:
        if self._encoder is not None and self._encoder.returncode is None:
            self._encoder.kill()
            with suppress(OSError):
                self._encoder.communicate()

    def _start(self, frame: np.ndarray, rate: float) -> subprocess.Popen[bytes]:
        height, width, _ = frame.shape
        source = f"-v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -"
        options = f"{source} {_FORMATS[self._draft.suffix]}".split()
        with self._log.open("wb") as log:
            command = [self._program, *options, self._draft]
            # In a group of its own, or Ctrl-C would end it first and look like its failure.
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=log, start_new_session=True
            )


@contextmanager
def recording(file: Location) -> Iterator[Video]:
    """The file appears only once the video is whole."""
    if (suffix := Path(file.path).suffix.lower()) not in _FORMATS:
        raise UsageError(f"A video is {' or '.join(_FORMATS)}, and {file} is neither.")
    with TemporaryDirectory(prefix="paceline-") as folder:
        draft = Path(folder, f"video{suffix}")
        video = Video(draft)
        try:
            yield video
            video.finish()
        finally:
            video.abandon()
        with draft.open("rb") as source, file.writing(UsageError) as target:
            shutil.copyfileobj(source, target)
