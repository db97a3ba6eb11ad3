"""Damaged and oversized input gives one line or a sound frame, and nothing on standard error."""

import io
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
from dng_files import area, counts, drawn_scene, gain_map, opcode_list, polynomial, vignette, warp, write_dng
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from burstcli.errors import BipnetError
from burstcli.reading import Header, check_limits, is_own_output, opcodes, read_frames, read_header, read_preview
from burstcli.reading.dng_file import Code
from burstcli.reading.previews import from_jpeg
from burstcli.scene import Window

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

SCENE = drawn_scene(0, 32, 48)
WHERE = area(SCENE.shape)
OPCODES = opcode_list(
    gain_map(np.full((2, 2), 1.5), WHERE),
    vignette([0.3, 0, 0, 0, 0]),
    polynomial([0, 1], WHERE),
    (7, WHERE + b"\0\0\0\2\0\0\xff\xff"),
    warp([1, 0.1, 0, 0, 0, 0]),
)


def write(path):
    if path.suffix in (".dng", ".nef"):
        return write_dng(path, counts(SCENE), tags={51009: OPCODES, 51022: OPCODES})
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 3, 0x8769: {34855: 100, 36867: "2024:01:01 00:00:00"}, 0x8825: {1: "N"}})
    Image.fromarray((SCENE * 255).astype(np.uint8)).convert("RGB").save(path, exif=exif.tobytes())
    return path


def assert_sound(frame):
    camera = frame.camera
    numbers = [frame.pixels, frame.black_dn, camera.white_balance, camera.camera_to_srgb, camera.baseline_ev]
    assert all(np.isfinite(values).all() for values in numbers)
    assert frame.white_dn > frame.black_dn.max()
    assert min(camera.white_balance) > 0 and 1 <= camera.orientation <= 8
    assert frame.exposure is None or frame.exposure > 0
    assert camera.shading is None or camera.shading.min() > 0


@pytest.mark.parametrize("suffix", [".dng", ".nef", ".jpg", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.95])
def test_a_file_cut_short_is_an_error(tmp_path, capfd, suffix, share):
    path = write(tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(BipnetError, match=rf"a\{suffix}: .*(damaged|empty)"):
        list(read_frames(path))
    assert capfd.readouterr().err == ""


def test_a_cut_jpeg_with_an_end_marker_is_an_error_and_a_grey_one_is_not(tmp_path):
    path = write(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-200] + b"\xff\xd9")
    with pytest.raises(BipnetError, match="ends before"):
        next(read_frames(path))
    Image.new("RGB", (48, 32), (128, 128, 128)).save(path)
    assert np.ptp(next(read_frames(path)).pixels) == 0


@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_changed_bytes_give_a_sound_frame_or_one_line(tmp_path, capfd, suffix):
    path = write(tmp_path / f"a{suffix}")
    original, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(80):
        changed = original.copy()
        changed[rng.integers(0, min(len(changed), 500), 2)] = rng.integers(0, 256, 2)
        changed.tofile(path)
        try:
            assert not is_own_output(path)
            if max(read_header(path).size) < 1000:
                assert np.isfinite(read_preview(path)).all()
                assert_sound(next(read_frames(path)))
        except BipnetError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
    assert capfd.readouterr().err == ""


def tag_values(dtype, elements, parts=1):
    counted = st.sampled_from([1, 2, 3, 4, 9]).flatmap(
        lambda n: st.lists(elements, min_size=n * parts, max_size=n * parts)
    )
    return counted.map(lambda values: (dtype, len(values) // parts, values))


ANY_VALUE = st.one_of(
    tag_values("H", st.integers(0, 40)),
    tag_values("I", st.integers(0, 2**32 - 1)),
    tag_values("2i", st.integers(-(2**31), 2**31 - 1), 2),
    tag_values("d", st.floats()),
    st.just(("s", 0, "text")),
    st.none(),
)
SHOT_CODES = [271, 274, 306, 33434, 33437, 34855, 36867, 37380, 37521, 42034, 50721, 50722, 50723, 50778, 50937, 50964]


@seeded
@given(st.dictionaries(st.sampled_from([code.value for code in Code] + SHOT_CODES), ANY_VALUE, min_size=1, max_size=3))
def test_odd_tags_give_a_sound_frame_or_a_cause_of_ours(tmp_path_factory, tags):
    folder = tmp_path_factory.getbasetemp()
    try:
        (frame,) = read_frames(write_dng(folder / "odd.dng", counts(SCENE), tags=tags))
    except BipnetError as error:
        assert error.__cause__ is None or type(error.__cause__) is ValueError
    else:
        assert_sound(frame)
        extras = [(code, *tag) for code, tag in frame.camera.dng_tags.items()]
        tifffile.imwrite(folder / "odd.tif", counts(SCENE), extratags=extras)


@seeded
@given(
    st.dictionaries(st.integers(0, OPCODES[1] - 1), st.integers(0, 255), max_size=4),
    st.none() | st.integers(0, OPCODES[1]),
)
def test_changed_opcodes_give_sound_values_or_a_value_error(changes, length):
    block = bytes(changes.get(index, byte) for index, byte in enumerate(OPCODES[2]))[:length]
    active, crop = Window(0, 0, 48, 32), Window(3, 2, 40, 28)
    with suppress(ValueError):
        gains = opcodes.shading(block, block, active, crop, "RGGB")
        assert gains is None or (np.isfinite(gains).all() and gains.min() > 0)
    with suppress(ValueError):
        assert all(table.shape == (65536,) for _, table in opcodes.tone_tables(block))
    with suppress(ValueError):
        assert all(opcode.kind in (1, 2) for opcode in opcodes.parse(opcodes.warps(block, active, crop)))


def test_limits():
    def headers(size, count=1, frame_count=1):
        return [Header(Path("card/a.dng"), size, 1, frame_count=frame_count)] * count

    check_limits(headers((12288, 16320), 1000) + headers((16, 16), 0))
    for refused, cause in (
        (headers((15000, 15000)), "200 megapixels"),
        (headers((15, 4000)), "too small"),
        (headers((100, 100), 1001), "1001 frames"),
        (headers((100, 100), frame_count=5000), "5000 frames"),
    ):
        with pytest.raises(BipnetError, match=cause):
            check_limits(refused)


def test_a_huge_stated_size_is_refused_before_decoding(tmp_path):
    path = write(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes().replace(b"\x08\0\x20\0\x30", b"\x08\xea\x60\xea\x60"))
    assert read_header(path).size == (60000, 60000)
    with pytest.raises(BipnetError, match="over the limit"):
        next(read_frames(path))


def test_a_huge_embedded_preview_is_refused_before_decoding(tmp_path):
    huge = write(tmp_path / "a.jpg").read_bytes().replace(b"\x08\0\x20\0\x30", b"\x08\xea\x60\xea\x60")
    with pytest.raises(BipnetError, match=r"a\.dng: 60000 x 60000 pixels is over the limit"):
        from_jpeg(tmp_path / "a.dng", io.BytesIO(huge))


def test_pillows_lower_limit_refuses_no_jpeg_and_stays_as_it_was(tmp_path, monkeypatch):
    path = write(tmp_path / "a.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_header(path).size == next(read_frames(path)).pixels.shape[:2] == read_preview(path).shape == (32, 48)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_library_remarks_do_not_reach_the_user_and_torch_is_not_needed(tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")
    path = write_dng(tmp_path / "b.dng", counts(SCENE), tags={274: ("H", 1, 77), 65000: ("H", 1, 1)})
    path.write_bytes(path.read_bytes().replace(b"\xe8\xfd\x03\0", b"\xe8\xfd\x63\0"))
    script = (
        "import sys, pathlib, burstcli.grouping as g;"
        "assert len(g.find_bursts(pathlib.Path(sys.argv[1]))) == 2 and 'torch' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
