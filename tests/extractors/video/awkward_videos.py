"""Makers of awkward videos. Each returns the path, and the number that each frame which should be read shows."""

import av

from benchmarks.made_videos import numbered_frames, write_video

COUNT = 150
B_FRAMES = {"g": "20", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"}
OPEN_GOP = {"g": "20", "bf": "3", "x264-params": "b-adapt=0:scenecut=0:open-gop=1"}


def remux(source, target, keep=lambda number: True, shift_seconds=0.0, muxer=None):
    """Copy packets without decoding them, as `ffmpeg -c copy` does."""
    with av.open(source) as old, av.open(target, "w", container_options=muxer) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(old.demux(video=0)):
            if packet.size and keep(number):
                shift = round(shift_seconds / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                new.mux(packet)
    return target


def encoded(name, **settings):
    return lambda folder: (write_video(folder / name, numbered_frames(COUNT), **settings), range(COUNT))


def late_start(name):
    def make(folder):
        whole = write_video(folder / "whole.mp4", numbered_frames(COUNT), options=B_FRAMES)
        return remux(whole, folder / name, shift_seconds=3600.5), range(COUNT)

    return make


def trimmed_by_edit_list(folder):
    whole = write_video(folder / "whole.mp4", numbered_frames(COUNT), options=B_FRAMES)
    return remux(whole, folder / "trimmed.mp4", shift_seconds=-7 / 25), range(7, COUNT)


def joined_midway(options):
    def make(folder):
        whole = write_video(folder / "whole.ts", numbered_frames(COUNT), options=options)
        return remux(whole, folder / "joined.ts", keep=lambda number: number > 5), range(20, COUNT)

    return make


def two_recordings(second_size):
    """Transport streams joined end to end: the clock starts again."""

    def make(folder):
        first = write_video(folder / "first.ts", numbered_frames(80), options=B_FRAMES)
        second = write_video(folder / "second.ts", numbered_frames(70, second_size, first=80), options=B_FRAMES)
        (folder / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
        return folder / "both.ts", range(COUNT)

    return make


def size_change(name):
    def make(folder):
        first = write_video(folder / "first.ts", numbered_frames(80), options=B_FRAMES)
        frames = numbered_frames(70, (320, 96), first=80)
        second = write_video(folder / "second.ts", frames, options=B_FRAMES, ticks=range(80, COUNT))
        second = remux(second, folder / "later.ts", shift_seconds=2 / 25)
        (folder / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
        return remux(folder / "both.ts", folder / name), range(COUNT)

    return make


def overstated_count(folder):
    path = write_video(folder / "overstated.avi", numbered_frames(COUNT), codec="mpeg4")
    data = bytearray(path.read_bytes())
    for place in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        data[place : place + 4] = (9000).to_bytes(4, "little")
    path.write_bytes(data)
    return path, range(COUNT)


MAKERS = {
    "b-frames": encoded("a.mp4", options=B_FRAMES),
    "b-frames-mkv": encoded("a.mkv", options=B_FRAMES),
    "b-frames-ts": encoded("a.ts", options=B_FRAMES),
    "b-frames-flv": encoded("a.flv", options=B_FRAMES),
    "b-frames-avi": encoded("a.avi", options=B_FRAMES),
    "bare-stream": encoded("a.h264", options=B_FRAMES),
    "fragmented": encoded("a.mp4", options=B_FRAMES, muxer={"movflags": "frag_keyframe+empty_moov"}),
    "no-index": encoded("a.mkv", options=B_FRAMES, muxer={"live": "1"}),
    "open-gop": encoded("a.mp4", options=OPEN_GOP),
    "open-gop-mkv": encoded("a.mkv", options=OPEN_GOP),
    "open-gop-avi": encoded("a.avi", options=OPEN_GOP),
    "gradual-refresh": encoded("a.mp4", options={"g": "20", "intra-refresh": "1"}),
    "interlaced": encoded("a.ts", options={"g": "20", "x264-params": "tff=1"}),
    "hevc": encoded("a.mp4", codec="libx265", options={"x265-params": "keyint=20:log-level=none:pools=none"}),
    "vp9": encoded("a.webm", codec="libvpx-vp9", options={"g": "20", "deadline": "realtime"}),
    "mpeg2": encoded("a.mpg", codec="mpeg2video", options={"g": "15", "bf": "2"}),
    "mpeg4-avi": encoded("a.avi", codec="mpeg4", options={"g": "15", "bf": "2"}),
    "wmv": encoded("a.wmv", codec="wmv2", options={"g": "20"}),
    "gif": encoded("a.gif", codec="gif", pix_fmt="gray"),
    "late-start": late_start("late.mp4"),
    "late-start-mkv": late_start("late.mkv"),
    "late-start-ts": late_start("late.ts"),
    "edit-list": trimmed_by_edit_list,
    "no-first-keyframe": joined_midway(B_FRAMES),
    "no-first-keyframe-open-gop": joined_midway(OPEN_GOP),
    "clock-restarts": two_recordings((160, 48)),
    "clock-restarts-size-changes": two_recordings((320, 96)),
    "size-changes": size_change("changes.mkv"),
    "overstated-count": overstated_count,
}
