import struct
from datetime import datetime

import numpy as np
import pytest
import rawpy
import tifffile
from dng_files import (
    BLACK,
    NEUTRAL,
    QUAD_BAYER,
    SRGB_TO_CAMERA,
    WHITE,
    XTRANS,
    XYZ_TO_CAMERA,
    area,
    counts,
    drawn_scene,
    gain_map,
    mosaic_of,
    opcode_list,
    overwrite_tag,
    polynomial,
    rationals,
    shorts,
    text,
    vignette,
    warp,
    write_dng,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from burstcli.errors import BipnetError
from burstcli.frame import BAYER_LAYOUTS
from burstcli.reading import opcodes, read_frames, read_header, read_preview

SIZE = (48, 64)
COLOUR = np.array([0.1, 0.3, 0.6])
SAMPLES = np.random.default_rng(0).integers(BLACK, WHITE, SIZE, dtype=np.uint16)


@pytest.fixture
def read(tmp_path):
    def write_and_read(samples=SAMPLES, pattern="RGGB", tags=None, **storage):
        path = write_dng(tmp_path / "a.dng", samples, pattern, tags, **storage)
        (frame,) = read_frames(path)
        header = read_header(path)
        assert (*header.size, header.channels) == np.atleast_3d(frame.pixels).shape
        return frame

    return write_and_read


def normalised(frame):
    height, width = frame.pixels.shape[:2]
    black = np.tile(frame.black_dn, (height, width))[:height, :width] if frame.black_dn.ndim == 2 else frame.black_dn
    return (frame.pixels - black) / (frame.white_dn - black)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    pattern=st.sampled_from(BAYER_LAYOUTS),
    margins=st.tuples(*[st.integers(0, 5)] * 4),
    size=st.tuples(st.integers(16, 31), st.integers(16, 31)),
    tile=st.sampled_from([(1, 1), (1, 2), (2, 2), (4, 4), (3, 2)]),
    deltas=st.booleans(),
)
def test_any_crop_keeps_colours_and_black_in_phase(tmp_path_factory, pattern, margins, size, tile, deltas):
    active_top, active_left, top, left = margins
    height, width = size[0] + top + 3, size[1] + left + 2
    rng = np.random.default_rng(0)
    levels, by_row = rng.integers(2000, 2400, tile) / 4, rng.integers(-8, 8, height) * deltas
    black = np.tile(levels, (height, width))[:height, :width] + by_row[:, None]
    active = mosaic_of(np.broadcast_to(COLOUR, (height, width, 3)), pattern) * 10_000 + black
    tags = {
        50713: shorts(*tile),
        50714: rationals(levels, "2I", 4),
        50716: rationals(by_row),
        50719: shorts(left, top),
        50720: shorts(*size[::-1]),
        50829: shorts(active_top, active_left, active_top + height, active_left + width),
    }
    stored = np.pad(active.round().astype(np.uint16), ((active_top, 1), (active_left, 2)))
    (frame,) = read_frames(write_dng(tmp_path_factory.mktemp("crop") / "a.dng", stored, pattern, tags))
    expected = mosaic_of(np.broadcast_to(COLOUR, (*size, 3)), frame.layout) * 10_000
    above_black = frame.pixels - np.tile(frame.black_dn, size)[: size[0], : size[1]]
    np.testing.assert_allclose(above_black, expected, atol=0.51)


@pytest.mark.parametrize("pattern", BAYER_LAYOUTS)
def test_phase_and_matrix_agree_with_libraw(tmp_path, pattern):
    active = counts(mosaic_of(np.broadcast_to(COLOUR, (*SIZE, 3)), pattern))
    path = write_dng(tmp_path / "a.dng", np.pad(active, ((3, 1), (1, 1))), pattern, {50829: shorts(3, 1, 51, 65)})
    (frame,) = read_frames(path)
    with rawpy.imread(str(path)) as raw:
        np.testing.assert_allclose(frame.camera.camera_to_srgb, raw.color_matrix[:, :3], atol=1e-3)
        red = raw.raw_image_visible[raw.raw_colors_visible == 0]
    assert frame.pixels[divmod(frame.layout.index("R"), 2)] == red.max() == red.min()


def test_long_lists_of_black_deltas_are_read_whole(read):
    deltas = np.arange(1500) % 7
    frame = read(np.tile(1000 + deltas, (16, 1)).astype(np.uint16), tags={50715: rationals(deltas)})
    assert np.ptp(frame.pixels) == 0
    assert frame.pixels[0, 0] - frame.black_dn[0, 0] == 1000 - BLACK


@pytest.mark.parametrize(
    "storage",
    [
        {"byteorder": ">"},
        {"rowsperstrip": 5},
        {
            "tile": (32, 32),
            "compression": "jpeg",
            "compressionargs": {"lossless": True, "bitspersample": 16},
            "bitspersample": 16,
        },
        {"compression": 52546, "compressionargs": {"lossless": True}},
        {"preview": np.zeros((96, 128, 3), np.uint8)},
    ],
)
@pytest.mark.parametrize("pattern", ["RGGB", None])
def test_every_storage_gives_the_same_samples(read, storage, pattern):
    samples = SAMPLES if pattern else np.dstack([SAMPLES, SAMPLES[::-1], SAMPLES[:, ::-1]])
    frame = read(samples, pattern, **storage)
    np.testing.assert_array_equal(frame.pixels, samples)
    assert (frame.pixels.dtype, frame.layout, frame.processed) == (np.uint16, pattern or "rgb", not pattern)
    assert (frame.black_dn == BLACK).all() and frame.white_dn == WHITE


def test_lossless_jpeg_that_ends_in_zeros_is_refused(tmp_path):
    lossless = {"compression": "jpeg", "compressionargs": {"lossless": True, "bitspersample": 16}}
    path = write_dng(tmp_path / "a.dng", SAMPLES, rowsperstrip=len(SAMPLES), **lossless)
    path.write_bytes(path.read_bytes()[:-1000] + bytes(1000))
    with pytest.raises(BipnetError, match="the end of the picture is blank"):
        next(read_frames(path))


def test_interleaved_fields_are_put_back(read):
    fields = np.block([[SAMPLES[row::2, column::2] for column in (0, 1)] for row in (0, 1)])
    np.testing.assert_array_equal(read(fields, tags={50975: shorts(2), 52547: shorts(2)}).pixels, SAMPLES)


def test_the_linearization_table_is_applied(read):
    table = np.arange(256) ** 2 // 4
    stored = (SAMPLES % 256).astype(np.uint8)
    np.testing.assert_array_equal(read(stored, tags={50712: shorts(*table.tolist())}).pixels, table[stored])


def test_a_lossy_dng_is_made_linear(read):
    stored = np.full((*SIZE, 3), 128, np.uint8)
    curves = opcode_list(*(polynomial([0, 0, 0, gain], area(SIZE, plane=plane)) for plane, gain in enumerate(COLOUR)))
    frame = read(stored, None, {50714: None, 50717: shorts(255, 255, 255), 51009: curves})
    np.testing.assert_allclose(normalised(frame)[5, 5], COLOUR * (128 / 255) ** 3, atol=1e-4)


def test_unequal_white_levels_are_evened_out(read):
    whites = np.array([4000, 8000, 16000])
    stored = np.broadcast_to(BLACK + COLOUR * (whites - BLACK), (*SIZE, 3)).round().astype(np.uint16)
    np.testing.assert_allclose(
        normalised(read(stored, None, {50717: shorts(*whites.tolist())}))[0, 0], COLOUR, atol=2e-4
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_float_samples_keep_their_precision_and_lose_nan(read, dtype):
    samples = np.full(SIZE, 1e-4, dtype)
    samples[0, :2] = np.nan, np.inf
    frame = read(samples, tags={50714: None, 50717: None}, compression="zlib", predictor=True)
    assert (frame.pixels.dtype, frame.white_dn) == (np.float32, 1)
    np.testing.assert_allclose(frame.pixels[0, :3], [0, 1, 1e-4], rtol=1e-3)


def test_monochrome_is_grey(read):
    frame = read(pattern=None)
    assert (frame.layout, frame.black_dn.shape, frame.camera.white_balance) == ("grey", (1,), (1, 1, 1))


# Pictures under 512 pixels get LibRaw's bilinear method, whose weights are rounded to 1/256.
@pytest.mark.parametrize(("size", "tolerance"), [((48, 66), 1 / 256), ((516, 522), 1e-3)])
def test_xtrans_is_demosaiced_with_its_black_level_left_in(read, size, tolerance):
    colour = np.array([-0.01, 0.3, 0.6])
    frame = read(counts(mosaic_of(np.broadcast_to(colour, (*size, 3)), XTRANS)), XTRANS)
    assert (frame.layout, frame.processed) == ("rgb", True)
    np.testing.assert_allclose(normalised(frame)[8:-8, 8:-8] - colour, 0, atol=tolerance)


@pytest.mark.parametrize(("pattern", "name"), [(QUAD_BAYER, "Quad Bayer"), ("CMYG", "CMYG"), ("RGWB", "RGWB")])
def test_other_filters_are_refused_by_name_from_the_header(tmp_path, pattern, name):
    with pytest.raises(BipnetError, match=name):
        read_header(write_dng(tmp_path / "a.dng", SAMPLES, pattern))


def test_an_unknown_compression_is_named(tmp_path):
    overwrite_tag(path := write_dng(tmp_path / "a.dng", SAMPLES), 259, 9)
    with pytest.raises(BipnetError, match="compression"):
        read_header(path)


def test_white_must_be_above_black(read):
    with pytest.raises(BipnetError, match="white level"):
        read(tags={50717: shorts(100)})


def test_balance_and_matrix_recover_srgb(read):
    camera = read().camera
    np.testing.assert_allclose(
        camera.camera_to_srgb @ (camera.white_balance * (SRGB_TO_CAMERA @ COLOUR)), COLOUR, atol=1e-3
    )


def test_white_xy_stands_in_for_the_neutral(read):
    x, y = 0.4476, 0.4074
    neutral = XYZ_TO_CAMERA @ [x, y, 1 - x - y]
    camera = read(tags={50728: None, 50729: rationals([x, y], "2I")}).camera
    np.testing.assert_allclose(camera.white_balance, neutral[1] / neutral, rtol=1e-3)


@pytest.mark.parametrize("neutral", [None, rationals([0, 1, 0], "2I")])
def test_daylight_stands_in_for_a_missing_balance(read, neutral):
    np.testing.assert_allclose(read(tags={50728: neutral}).camera.white_balance, 1 / NEUTRAL, rtol=1e-3)


def test_the_daylight_matrix_is_chosen_in_either_place(read):
    tungsten = rationals(XYZ_TO_CAMERA + 0.1)
    frame = read(tags={50721: tungsten, 50778: shorts(17), 50722: rationals(XYZ_TO_CAMERA), 50779: shorts(21)})
    np.testing.assert_allclose(frame.camera.camera_to_srgb, read().camera.camera_to_srgb)


def test_a_zero_matrix_gives_the_identity(read):
    np.testing.assert_allclose(read(tags={50721: rationals(np.zeros(9))}).camera.camera_to_srgb, np.eye(3), atol=1e-5)


def test_baseline_exposure_counts_but_for_the_fraction_that_a_converter_added(read):
    assert read(tags={50730: rationals(1.5)}).camera.baseline_ev == 1.5
    assert read(tags={50730: rationals(0.25), 50827: text("IMG_1.CR2")}).camera.baseline_ev == 0
    assert read(tags={50730: rationals(2.3), 50827: text("DR400.RAF")}).camera.baseline_ev == 2


def test_exposure_is_found_in_the_first_directory(read, tmp_path):
    tags = {34855: shorts(800), 33437: rationals(2, "2I"), 274: shorts(6), 51041: ("d", 2, (1e-3, 1e-5))}
    frame = read(tags=tags | {36867: text("2024:05:01 10:20:30"), 37521: text("25")})
    assert (frame.exposure, frame.iso, frame.f_number, frame.noise) == (2, 800, 2, (1e-3, 1e-5))
    assert frame.camera.orientation == 6
    assert read_header(tmp_path / "a.dng").taken == datetime(2024, 5, 1, 10, 20, 30, 250_000)
    exif = Image.Exif()
    exif.load(frame.camera.exif)
    assert (exif[272], exif.get_ifd(0x8769)[34855]) == ("Bench", 800)


def test_gain_maps_follow_their_colour_and_the_crop(read):
    ramp = np.array([[1.0, 2.0]])
    maps = [gain_map(ramp * gain, area(SIZE, *divmod(site, 2), pitch=2)) for site, gain in enumerate((1, 3, 2, 2))]
    frame = read(pattern="GRBG", tags={51009: opcode_list(*maps), 50719: shorts(33, 1), 50720: shorts(31, 40)})
    shading = frame.camera.shading
    x = 33 + (np.arange(shading.shape[1]) + 0.5) / shading.shape[1] * 31
    np.testing.assert_allclose(shading[7], (1 + x[:, None] / 64) * [3, 1.5, 2], rtol=1e-5)


def test_radial_vignetting_and_colour_gain_maps_multiply(read):
    tags = {51022: opcode_list(vignette([1, 0, 0, 0, 0]), gain_map([[[1, 2, 3]]], area(SIZE, planes=3)))}
    shading = read(tags=tags).camera.shading
    np.testing.assert_allclose(shading[[64, 0], [64, 0]], [[1, 2, 3], [2, 4, 6]], rtol=0.01)


def test_only_the_warp_is_kept_and_it_bends_the_crop_as_before(read, tmp_path):
    def source_of(point, size, values):
        centre = np.array(values[6:]) * size
        reach = np.hypot(*np.maximum(centre, size - centre))
        x, y = offset = (point - centre) / reach
        r2 = offset @ offset
        tangent = values[4] * np.array([2 * x * y, r2 + 2 * y * y]) + values[5] * np.array([r2 + 2 * x * x, 2 * x * y])
        return centre + reach * (offset * np.polyval(values[3::-1], r2) + tangent)

    before = [1.01, -0.1, 0.03, 0.01, 0.02, -0.01, 0.48, 0.53]
    listed = opcode_list(vignette([1, 0, 0, 0, 0]), warp(before[:6], before[6:]))
    tags = read(tags={51022: listed, 51008: listed, 50719: shorts(10, 4), 50720: shorts(40, 30)}).camera.dng_tags
    assert 51008 not in tags
    (kept,) = opcodes.parse(tags[51022][2])
    point, corner = np.array([45.0, 9.0]), np.array([10, 4])
    after = source_of(point - corner, np.array([40, 30]), struct.unpack(">8d", kept.body[4:])) + corner
    np.testing.assert_allclose(after, source_of(point, np.array([64, 48]), before))
    tifffile.imwrite(tmp_path / "b.tif", SAMPLES, extratags=[(code, *tag) for code, tag in tags.items()])
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert all(code in file.pages.first.tags for code in tags)


@pytest.mark.parametrize("storage", [{}, {"compression": "zlib"}, {"byteorder": ">"}])
def test_the_preview_shows_the_scene(tmp_path, storage):
    scene = drawn_scene(0, 288, 384)
    preview = read_preview(write_dng(tmp_path / "a.dng", counts(scene), **storage))
    np.testing.assert_allclose(preview, scene.reshape(144, 2, 192, 2).mean((1, 3)), atol=1e-3)


def test_an_embedded_preview_is_preferred(tmp_path):
    path = write_dng(tmp_path / "a.dng", counts(np.zeros((200, 300))), preview=np.full((100, 150, 3), 255, np.uint8))
    assert read_preview(path).min() > 0.95
