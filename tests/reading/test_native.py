"""LibRaw goes by content, so a DNG under a maker's suffix takes the route of the makers' formats."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
from bursts import analysed
from dng_files import (
    NEUTRAL,
    WHITE,
    XTRANS,
    XYZ_TO_CAMERA,
    counts,
    drawn_scene,
    mosaic_of,
    rationals,
    shorts,
    write_dng,
)
from PIL import Image

from burstcli.errors import BipnetError
from burstcli.frame import BAYER_LAYOUTS
from burstcli.reading import colour, libraw, native, read_frames, read_header, read_preview

SAMPLES = counts(drawn_scene(0, 65, 81))


@pytest.mark.parametrize(("pattern", "orientation"), list(zip(BAYER_LAYOUTS * 2, range(1, 9), strict=True)))
def test_a_raw_and_its_dng_give_the_same_frame(tmp_path, pattern, orientation):
    tags = {274: shorts(orientation), 50713: shorts(2, 2), 50714: shorts(500, 510, 520, 530), 34855: shorts(200)}
    tags |= {50719: shorts(3, 4), 50720: shorts(60, 50)}
    paths = [write_dng(tmp_path / name, SAMPLES, pattern, tags) for name in ("été 1.NEF", "a.dng")]
    (raw,), (dng,) = map(read_frames, paths)
    np.testing.assert_array_equal(raw.pixels, dng.pixels)
    np.testing.assert_array_equal(raw.black_dn, dng.black_dn)
    np.testing.assert_allclose(raw.camera.camera_to_srgb, dng.camera.camera_to_srgb, atol=1e-3)
    np.testing.assert_allclose(raw.camera.white_balance, dng.camera.white_balance, rtol=1e-4)
    assert (raw.layout, raw.white_dn, raw.exposure) == (dng.layout, dng.white_dn, dng.exposure)
    assert raw.camera.orientation == orientation
    assert read_header(paths[0]).size == (50, 60)
    np.testing.assert_allclose(read_preview(paths[0]), read_preview(paths[1]), atol=1e-4)


def test_the_colour_matrix_for_a_dng_is_the_cameras(tmp_path):
    (frame,) = read_frames(write_dng(tmp_path / "a.nef", SAMPLES))
    parts = np.array(frame.camera.dng_tags[50721][2])
    np.testing.assert_allclose(parts[::2] / parts[1::2], XYZ_TO_CAMERA.ravel(), atol=1e-3)


def test_an_unknown_camera_gets_typical_colours_and_says_so(tmp_path):
    (frame,) = read_frames(write_dng(tmp_path / "a.nef", SAMPLES, tags={50721: None, 50728: None}))
    np.testing.assert_allclose(frame.camera.sensor_to_srgb @ np.reciprocal(colour.TYPICAL_DAYLIGHT), 1, rtol=1e-5)
    assert np.diag(frame.camera.camera_to_srgb).min() > 1.4
    assert any("colours are only guessed" in tip for tip in analysed([frame]).report.advice)
    (known,) = read_frames(write_dng(tmp_path / "b.nef", SAMPLES))
    assert not any("colours" in tip for tip in analysed([known]).report.advice)


@pytest.mark.parametrize("pattern", ["GBRG", XTRANS])
@pytest.mark.parametrize("jpeg", [False, True])
def test_a_white_balance_that_libraw_cannot_find_is_read_from_the_preview(tmp_path, monkeypatch, pattern, jpeg):
    tungsten, light = np.array([1.3, 1, 2.7]), np.dstack([0.05 + 0.4 * drawn_scene(0, 240, 324)] * 3)
    light[:, 60:] *= (0.5, 1, 0.3)  # foliage, which a grey-world estimate would turn purple
    recorded = light @ np.linalg.inv(colour.camera_to_srgb(XYZ_TO_CAMERA)).T / tungsten
    preview = (255 * light**0.4).astype(np.uint8)
    monkeypatch.setattr(libraw, "thumbnail", lambda _: imagecodecs.jpeg_encode(preview) if jpeg else preview)
    (frame,) = read_frames(write_dng(tmp_path / "a.nef", counts(mosaic_of(recorded, pattern)), pattern, {50728: None}))
    assert frame.camera.white_balance == pytest.approx(tungsten, rel=0.02)


@pytest.mark.parametrize(
    "preview", [b"\xff\xd8 broken", np.zeros((20, 30, 3), np.uint8), np.full((20, 30), 99, np.uint8)]
)
def test_a_preview_that_tells_nothing_leaves_daylight(tmp_path, monkeypatch, preview):
    path = write_dng(tmp_path / "a.nef", SAMPLES, tags={50728: None})
    (daylight,) = read_frames(path)
    monkeypatch.setattr(libraw, "thumbnail", lambda _: preview)
    assert next(read_frames(path)).camera.white_balance == daylight.camera.white_balance


def test_xtrans_is_never_read_as_bayer(tmp_path):
    tint = np.array([0.1, 0.3, 0.6])
    mosaic = counts(mosaic_of(np.broadcast_to(tint, (48, 66, 3)), XTRANS))
    (frame,) = read_frames(write_dng(tmp_path / "a.raf", mosaic, XTRANS))
    assert frame.layout == "rgb"
    np.testing.assert_allclose(frame.pixels[20, 20], counts(tint), atol=8)


def test_monochrome_is_grey(tmp_path):
    (frame,) = read_frames(write_dng(tmp_path / "a.iiq", SAMPLES, None, {50721: None, 50728: None}))
    assert frame.layout == "grey"
    np.testing.assert_array_equal(frame.pixels, SAMPLES)


def test_small_raw_is_developed_to_srgb(tmp_path):
    grey = np.tile(NEUTRAL * 0.4 * WHITE, (48, 64, 1)).astype(np.uint16)
    (frame,) = read_frames(write_dng(tmp_path / "a.cr2", grey, None, {50714: None}))
    np.testing.assert_allclose(frame.pixels[20, 20] / frame.white_dn, 0.4, atol=2e-3)


def test_a_crop_outside_the_visible_area_is_trimmed():
    sizes = SimpleNamespace(left_margin=10, top_margin=4, width=100, height=80)
    vars(sizes).update(crop_left_margin=6, crop_top_margin=0, crop_width=200, crop_height=0)
    assert native.default_crop(sizes) == (0, 0, 100, 80)


def test_damage_is_one_line_and_libraw_stays_quiet(tmp_path, capfd):
    path = write_dng(tmp_path / "a.nef", SAMPLES, tags={33434: rationals(1, "2I")})
    path.write_bytes(path.read_bytes()[:-3000])

    def attempt(_):
        with pytest.raises(BipnetError, match=r"a\.nef: is damaged"):
            next(read_frames(path))

    streams = libraw._c_stderr()
    before = streams and streams[0].value
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(attempt, range(16)))
    if streams:
        assert streams[0].value == before
        assert capfd.readouterr().err == ""


def tiff_stream(tags):
    exif = Image.Exif()
    exif.endian = "<"
    exif.update(tags)
    return exif.tobytes()[6:]


@pytest.mark.parametrize(
    "head",
    [
        b"\0\0\0\x18ftypcrx ....CMT1" + tiff_stream({272: "R5"}) + b"....CMT2" + tiff_stream({34855: 400}),
        b"IIRO" + tiff_stream({272: "R5", 34855: 400})[4:],
    ],
    ids=["cr3", "orf"],
)
def test_exif_is_found_in_containers_that_are_not_quite_tiff(tmp_path, head):
    (tmp_path / "a.raw").write_bytes(head)
    metadata = native.container_metadata(tmp_path / "a.raw", head)
    assert (metadata.model, metadata.iso) == ("R5", 400)
