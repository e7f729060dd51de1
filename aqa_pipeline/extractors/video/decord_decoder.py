"""Decoding with decord, for features that are to match those of projects which use it.

decord's own seeking lands on wrong frames in open groups of pictures, AVI and transport streams, and it
counts frames that do not decode. So it never seeks, and never sees the file: it is handed the packets
from a keyframe on, copied into a small Matroska file in memory, and decodes those from first to last.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError, import_extra
from aqa_pipeline.extractors.video.container import Opening
from aqa_pipeline.extractors.video.pyav_decoder import Cursor, DecodeOptions, is_worth_seeking
from aqa_pipeline.extractors.video.timeline import NOT_SHOWN, Timeline

# By default decord hands out a neighbour in place of a frame that does not decode. This share allows none.
_NO_SUBSTITUTES = "0.000000001"
_UNREADABLE_CODECS = {"av1", "gif"}
# decord decodes all that it is given, however slowly the frames are taken. Only a short piece bounds its memory.
_RUN_BYTES = 400 * limits.MIB
_LEAST_RUN_FRAMES, _MOST_RUN_FRAMES = 32, 500
_MOST_REORDERING = 16
_TICK = Fraction(1, 25)


class DecordDecoder:
    def __init__(self, path: Path, opening: Opening, timeline: Timeline) -> None:
        self._decord = import_extra("decord", "decord")
        self._decord.logging.set_level(self._decord.logging.QUIET)
        self._path = path
        self._opening = opening
        self._timeline = timeline
        if opening.codec in _UNREADABLE_CODECS:
            raise self._refusal(f"it does not decode {opening.codec.upper()}")

    def pictures(self, indices: Sequence[int], options: DecodeOptions) -> Iterator[tuple[int, np.ndarray]]:
        if options.deinterlace and self._opening.interlaced:
            raise self._refusal("it does not deinterlace")
        geometry = self._opening.geometry
        width, height = geometry.turned(options.size or geometry.displayed_size)
        failures = (self._decord.DECORDError, self._decord.DECORDLimitReachedError, RuntimeError, StopIteration)
        for run in self._runs(indices, max(_LEAST_RUN_FRAMES, _RUN_BYTES // (3 * width * height))):
            try:
                piece, held = self._piece_for(run)
                reader = self._decord.VideoReader(piece, width=width, height=height, fault_tol=_NO_SUBSTITUTES)
                wanted = set(run)
                # Frames are told apart by counting, so all are read: one that is lost shows only at the end.
                for index in held:
                    picture = reader.next()
                    if index in wanted:
                        # decord takes a narrow frame's row padding for further channels.
                        rows = picture.asnumpy().reshape(height, -1)[:, : 3 * width]
                        yield index, geometry.upright(rows.reshape(height, width, 3))
            except (*failures, av.FFmpegError, ValueError) as error:
                seconds = self._timeline.frame_times[run[0]]
                raise self._refusal(f"it fails on this {self._opening.codec} stream after {seconds:.2f} s") from error

    def _runs(self, indices: Sequence[int], frames_that_fit: int) -> list[list[int]]:
        """Frames that are read from one piece."""
        timeline = self._timeline
        runs: list[list[int]] = []
        for index in indices:
            if (
                not runs
                or index - runs[-1][0] >= frames_that_fit
                or is_worth_seeking(timeline, min(runs[-1][-1], runs[-1][0] + _MOST_RUN_FRAMES), index)
            ):
                runs.append([])
            runs[-1].append(index)
        return runs

    def _piece_for(self, run: list[int]) -> tuple[io.BytesIO, list[int]]:
        """A file that holds the run, and the frames that it decodes to."""
        piece = io.BytesIO()
        with closing(Cursor(self._path, self._timeline)) as cursor, av.open(piece, "w", format="matroska") as output:
            key, first = cursor.start_before(run[0])
            labels = self._timeline.frame_of_packet[self._timeline.keyframe(key).packet :]
            count = int(np.flatnonzero(labels <= run[-1] + _MOST_REORDERING)[-1]) + 1
            packets = cursor.packets_from(key)
            stream = output.add_stream_from_template(cursor.stream)
            stream.codec_context.framerate = 1 / _TICK
            trimmed = 0  # frames before an edit list's start, which Matroska cannot hide
            for number, packet in enumerate(islice(packets, count)):
                trimmed += packet.is_discard and (packet.dts or 0) < (self._opening.first_tick or 0)
                packet.stream, packet.time_base = stream, _TICK
                packet.pts, packet.dts, packet.duration = number, number, 1
                output.mux(packet)
        piece.seek(0)
        return piece, [NOT_SHOWN] * trimmed + sorted(index for index in labels[:count].tolist() if index >= first)

    def _refusal(self, cause: str) -> AqaError:
        return AqaError(f"{self._path}: decord cannot read this video: {cause}. Use the decoder pyav.")
