import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import functional

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.extractors import preprocessing
from aqa_pipeline.extractors.backbones import Preprocessing
from aqa_pipeline.extractors.preprocessing import Cropper, DeviceCropper, resize_and_crop
from aqa_pipeline.extractors.video.decoders import DecodeOptions
from aqa_pipeline.extractors.video.display import Coding, Planes
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.made_videos import write_video

SIZES = [(720, 1280), (1080, 1920), (256, 340), (480, 854), (640, 360), (257, 257), (90, 121), (333, 337), (2, 3)]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]
CPU = torch.device("cpu")


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 256, shape, np.uint8)


def noise_planes(height, width):
    chroma = noise(2, height // 2, width // 2)
    return Planes(noise(height, width), *chroma, Coding("yuv420p", 1, 1))


@pytest.mark.parametrize("crop", ["center", "gdlt"])
@pytest.mark.parametrize("size", SIZES)
def test_pixels_equal_torchvisions_but_for_rare_ties_in_rounding(size, crop):
    pixels = noise(*size, 3)
    frame = functional.resize(torch.from_numpy(pixels).permute(2, 0, 1).contiguous(), [256], antialias=False)
    frame = functional.center_crop(frame, [224, 300 if crop == "gdlt" else 224])
    expected = functional.resize(frame, [224, 224], antialias=False).permute(1, 2, 0).numpy()
    difference = np.abs(resize_and_crop(pixels, crop, Preprocessing()).astype(int) - expected)
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


@pytest.mark.parametrize("size", SIZES)
def test_gdlts_crop_is_pillows(size):
    pixels = noise(*size, 3)
    cropped = functional.center_crop(functional.resize(Image.fromarray(pixels), 256), [224, 300])
    assert np.array_equal(resize_and_crop(pixels, "gdlt"), functional.resize(cropped, [224, 224]))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("crop", "steps", "most_levels"),
    [
        ("center", Preprocessing(), 0),
        ("gdlt", Preprocessing(), 0),
        ("center", Preprocessing((128, 171), 112), 0),
        ("gdlt", Preprocessing(antialias=True), 0.02),
        ("center", Preprocessing(235, interpolation="bicubic", antialias=True), 0.02),
    ],
)
def test_planes_give_the_cpus_pixels_on_a_device(device, crop, steps, most_levels):
    pictures = [noise_planes(360, 640), noise_planes(202, 94), noise(50, 61, 3), noise_planes(2, 2)]
    cropper = DeviceCropper(crop, steps, torch.device(device))
    found, expected = list(cropper(pictures)), Cropper(crop, steps)(pictures)
    assert cropper.takes_planes and found[0].device.type == device
    for ours, plain in zip(found, expected, strict=True):
        assert (ours.cpu().float() - plain).abs().mean() <= most_levels


def test_nothing_of_the_devices_way_is_done_on_the_cpu():
    """Mixing a CPU's tensor with the meta device's raises, as it would with a GPU's."""
    for steps in (Preprocessing(), Preprocessing(antialias=True)):
        found = DeviceCropper("gdlt", steps, torch.device("meta")).on_device([noise_planes(64, 48)] * 2)
        assert (found.shape, found.dtype, found.device.type) == ((2, 224, 224, 3), torch.uint8, "meta")


def same_both_ways(path, cropper):
    """Whether the file's first frame came as planes. Its pixels must be the same either way."""
    reader = open_video(path)
    fast, plain = (next(reader.pictures_at([0], DecodeOptions(planes=planes)))[1] for planes in (True, False))
    assert np.array_equal(next(cropper([fast])), resize_and_crop(plain, "center")), path
    assert cropper.takes_planes
    return isinstance(fast, Planes)


def test_turned_and_mirrored_files_give_the_same_pixels(tmp_path):
    cropper = DeviceCropper("center", Preprocessing(), CPU)
    for degrees, flip in [(90, False), (180, False), (270, True)]:
        turn = lambda stream: stream.set_display_rotation(degrees, hflip=flip)  # noqa: B023, E731
        assert same_both_ways(write_video(tmp_path / f"{degrees}.mp4", [noise(50, 90, 3)], prepare=turn), cropper)


def test_real_awkward_files_give_the_same_pixels(real_data):
    cropper, as_planes, refused = DeviceCropper("center", Preprocessing(), CPU), 0, []
    for path in sorted(set((real_data / "codecs").iterdir()) - {real_data / "codecs" / "probe.csv"}):
        try:
            as_planes += same_both_ways(path, cropper)
        except AqaError:
            refused.append(path.name)
    assert (as_planes, refused) == (11, ["jcodec_keyed.mp4"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (None, "levels from the CPU's"),
        (NotImplementedError("no such operator"), "no such operator"),
        (torch.OutOfMemoryError("CUDA out of memory"), ""),
    ],
)
def test_a_device_that_fails_or_disagrees_leaves_the_work_to_the_cpu(monkeypatch, fault, cause):
    def table(coding):
        if fault:
            raise fault
        return np.zeros((1 << 24, 3), np.uint8)

    monkeypatch.setattr(preprocessing, "rgb_table", table)
    cropper, pictures = DeviceCropper("center", Preprocessing(), CPU), [noise_planes(48, 64)] * 9
    assert torch.equal(
        torch.stack(list(cropper(pictures))), torch.stack(list(Cropper("center", Preprocessing())(pictures)))
    )
    assert cause in cropper.why_given_up and cropper.takes_planes == (not cause)
