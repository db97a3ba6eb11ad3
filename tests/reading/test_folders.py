import numpy as np
import pytest
import tifffile
from dng_files import text, write_dng
from PIL import Image

from burstcli.errors import BipnetError
from burstcli.reading import find_frames, is_own_output, list_shots


def fill(folder, names):
    for name in names.split():
        (folder / name).write_bytes(b"x")


def write_signed(path, software):
    pixels = np.zeros((16, 16), np.uint16)
    if path.suffix == ".dng":
        return write_dng(path, pixels, tags={305: text(software)})
    exif = Image.Exif()
    exif[305] = software
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, software=software, bigtiff=path.stem == "big")
    else:
        Image.new("RGB", (16, 16)).save(path, exif=exif)
    return path


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        ("IMG_10.CR2 img_9.cr2 IMG_11.CR2", "img_9.cr2 IMG_10.CR2 IMG_11.CR2"),
        ("1.NEF 1.JPG 1.xmp 1.NEF.pp3 2.NEF 2.jpg ._1.NEF .DS_Store Thumbs.db notes.txt", "1.NEF 2.NEF"),
        ("1.ARW 1.dng 2.ARW 2.dng", "1.dng 2.dng"),
        ("1.ARW 1.dng 2.ARW", "1.ARW 2.ARW"),
        ("1.dng screenshot.png cover.jpg", "1.dng"),
        ("1.dng 2.jpg 3.jpg 4.jpg", "1.dng 2.jpg 3.jpg 4.jpg"),
        ("1.HEIC 1.JPG 1.MOV 2.HEIC 2.AAE", "1.HEIC 2.HEIC"),
        ("IMG_1.JPG IMG_E1.JPG IMG_2.JPG IMG_2-edited.jpg IMG_2-Edit-2.tif", "IMG_1.JPG IMG_2.JPG"),
        ("1-edited.jpg IMG_E2.JPG", "1-edited.jpg IMG_E2.JPG"),
        ("a.MP4 a.THM", "a.MP4"),
        ("12.00.01.jpg 12.00.02.jpg [é]².jpg", "12.00.01.jpg 12.00.02.jpg [é]².jpg"),
    ],
)
def test_a_folder_and_its_files_give_the_frames(tmp_path, present, chosen):
    fill(tmp_path, present)
    (tmp_path / "folder.jpg").mkdir()
    assert [path.name for path in find_frames([tmp_path])] == chosen.split()
    assert find_frames([tmp_path / name for name in present.split()] + [tmp_path]) == find_frames([tmp_path])


def test_a_card_keeps_unpaired_pictures_but_not_exports(tmp_path):
    fill(tmp_path, "1.CR2 1.CR2.jpg 2.jpg P3.RAW-01.COVER.jpg P3.RAW-02.ORIGINAL.dng")
    assert [path.name for path in list_shots(tmp_path)] == ["1.CR2", "2.jpg", "P3.RAW-02.ORIGINAL.dng"]


@pytest.mark.parametrize("name", ["1.png", "1.jpg", "1.tif", "big.tif", "1.dng"])
def test_our_output_is_never_a_frame(tmp_path, name):
    assert not is_own_output(write_signed(tmp_path / name, "GIMP"))
    assert is_own_output(write_signed(tmp_path / name, "bipnet 0.1.0"))
    with pytest.raises(BipnetError, match="written by bipnet"):
        find_frames([tmp_path])
    fill(tmp_path, "1.jpeg")
    assert find_frames([tmp_path]) == [tmp_path / "1.jpeg"]


def test_what_cannot_be_read_is_not_ours(tmp_path):
    fill(tmp_path, "a.png")
    assert not any(map(is_own_output, (tmp_path / "a.png", tmp_path / "missing.png", tmp_path)))


def test_no_frames_has_a_cause(tmp_path):
    with pytest.raises(BipnetError, match="No such file"):
        find_frames([tmp_path / "missing"])
    with pytest.raises(BipnetError, match="no frames: expected"):
        find_frames([tmp_path])
    (tmp_path / "DCIM").mkdir()
    with pytest.raises(BipnetError, match="bipnet batch"):
        find_frames([tmp_path])
