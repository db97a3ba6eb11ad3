"""Small files in the layouts of makers whose formats need more than LibRaw's `unpack`."""

import struct

import numpy as np
import pytest
import tifffile
from dng_files import drawn_scene, overwrite_tag

from burstcli.errors import BipnetError
from burstcli.reading import read_frames
from burstcli.reading.truncation import check_whole
from burstcli.reading.withheld import withheld_stops

HEIGHT, WIDTH = 96, 448


def write_arw(path):
    """Compressed, at a byte a pixel."""
    tags = [(271, "s", 0, "SONY"), (272, "s", 0, "ILCE-6000"), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    tifffile.imwrite(path, np.full((HEIGHT, WIDTH), 0x44, np.uint8), photometric=32803, extratags=tags, metadata=None)
    overwrite_tag(path, 259, 32767)


def write_rw2(path):
    """14 pixels in 16 bytes, behind a preview, with the byte count of unpacked ones."""
    start = 300_000
    shorts = {2: WIDTH, 3: HEIGHT, 9: 4, 10: 12, 0x2D: 4}
    entries = [(1, 7, 4, 0x30313330), *((code, 3, 1, value) for code, value in shorts.items())]
    entries += [(0x2E, 7, start - 1024, 1024), (271, 2, 10, 512), (272, 2, 8, 522)]
    entries += [(0x117, 4, 1, 2 * HEIGHT * WIDTH), (0x118, 4, 1, start)]
    head = struct.pack("<4sIH", b"IIU\0", 8, len(entries)) + b"".join(struct.pack("<2H2I", *e) for e in entries)
    names = b"Panasonic\0DMC-LX3\0"
    path.write_bytes((head.ljust(512, b"\0") + names).ljust(start, b"\0") + b"\x44" * (HEIGHT * WIDTH * 16 // 14))


def write_iiq(path, mosaic, black):
    """The rows' own black levels stand in a table beside the picture."""
    height, width = mosaic.shape
    offsets = np.random.default_rng(0).integers(-40, 40, (height, 1))
    parts = [(mosaic + black + offsets).astype("<u2"), np.tile(-offsets, 2).astype("<i2"), np.float32([2, 1, 1.5])]
    picture, rows, gains, directory = np.cumsum([16, *(part.nbytes for part in parts)]).tolist()
    tags = {0x107: gains, 0x108: width, 0x109: height, 0x10C: width, 0x10D: height, 0x10F: picture}
    tags |= {0x21D: black, 0x223: rows}
    entries = b"".join(struct.pack("<4I", code, 4, 4, value) for code, value in tags.items())
    body = b"".join(part.tobytes() for part in parts) + struct.pack("<2I", len(tags), 0) + entries
    path.write_bytes(b"IIIICwaR" + struct.pack("<2I", directory, 0) + body + bytes(64))
    return path


@pytest.mark.parametrize("missing", [1, 20_000])
@pytest.mark.parametrize(("name", "write"), [("a.arw", write_arw), ("a.rw2", write_rw2)])
def test_a_file_cut_short_is_refused(tmp_path, name, write, missing):
    write(path := tmp_path / name)
    (whole,) = read_frames(path)
    assert whole.pixels.shape == (HEIGHT, WIDTH)

    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(BipnetError, match="ends before the picture does"):
        next(read_frames(path))


def test_a_raf_must_hold_the_span_that_its_header_states(tmp_path):
    path, head = tmp_path / "a.raf", b"FUJIFILMCCD-RAW ".ljust(100) + struct.pack(">2I", 2048, 5000)
    path.write_bytes(head.ljust(7048))
    check_whole(path, head, 2500)
    path.write_bytes(head.ljust(7047))
    with pytest.raises(BipnetError, match="cut short"):
        check_whole(path, head, 2500)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_phase_one_black_levels_are_taken_off(tmp_path):
    mosaic = (drawn_scene(0, 64, 80) * 30_000).astype(int)
    (frame,) = read_frames(write_iiq(tmp_path / "a.iiq", mosaic, black=1024))
    assert frame.layout == "RGGB"
    assert frame.camera.white_balance == (2, 1, 1.5)
    np.testing.assert_array_equal(frame.pixels - np.tile(frame.black_dn, (32, 40)), mosaic)


def withheld(tmp_path, data):
    (tmp_path / "a.raw").write_bytes(data)
    return withheld_stops(tmp_path / "a.raw", data[:1000])


@pytest.mark.parametrize(("bias", "stops"), [(-72, 0), (-172, 1), (-272, 2), (-100, 1), (28, 0)])
def test_fujifilms_dynamic_range_setting_is_found_behind_the_preview(tmp_path, bias, stops):
    head = (b"FUJIFILMCCD-RAW ".ljust(92) + struct.pack(">I", 5000)).ljust(5000)
    directory = struct.pack(">I2H6x2H2h", 2, 0x100, 6, 0x9650, 4, bias, 100)
    assert withheld(tmp_path, head + directory) == stops
    assert withheld(tmp_path, head + directory[:-2]) == 0


@pytest.mark.parametrize("priority", [0, 1, 2])
def test_canons_highlight_priority_is_one_stop(tmp_path, priority):
    def directory(code, kind, count, value):
        return struct.pack("<3H3I", 1, code, kind, count, value, 0)

    lighting = struct.pack("<4I", 16, 1, 3, priority)
    cr3 = b"\0\0\0\x18ftypcrx ....CMT3II*\0\x08\0\0\0" + directory(0x4018, 4, 4, 26) + lighting
    cr2 = b"II*\0\x10\0\0\0CR\2\0\0\0\0\0" + directory(0x8769, 4, 1, 34) + directory(0x927C, 7, 34, 52)
    cr2 += directory(0x4018, 4, 4, 70) + lighting
    assert withheld(tmp_path, cr3) == withheld(tmp_path, cr2) == min(priority, 1)
