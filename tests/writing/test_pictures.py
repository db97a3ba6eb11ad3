import io
import shutil
import struct
import subprocess
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from developed_scenes import CAMERA, GAINS, developed, landscape, seen_by_camera
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from burstcli.developing import Look, Picture, upright
from burstcli.errors import BipnetError
from burstcli.frame import BAYER_LAYOUTS
from burstcli.reading import read_frames, read_header
from burstcli.scene import Window
from burstcli.writing import output_format, write_mosaic_dng, write_picture

SCENE = landscape() * 0.8
WARP = struct.pack(">5I8d", 1, 1, 0x01030000, 1, 68, 1, 0.02, 0, 0, 0, 0, 0.5, 0.5)
DNG = Look(space="camera", bits=16)


def camera_with_exif():
    exif = Image.Exif()
    exif.update({Base.Make: "Acme", Base.Model: "One", Base.Orientation: 6, Base.Software: "firmware 2"})
    exif[IFD.Exif] = {
        Base.ExposureTime: IFDRational(1, 60),
        Base.ExposureBiasValue: IFDRational(-1, 3),
        Base.ISOSpeedRatings: 3200,
        Base.LensModel: "35mm ƒ/1.8".encode(),
        Base.DateTimeOriginal: "2024:05:06 07:08:09",
        Base.MakerNote: b"near Secretville",
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (1.0, 2.0, 3.0), GPS.GPSMapDatum: "Secretville"}
    return replace(CAMERA, orientation=6, exif=exif.tobytes())


def write(path, camera=CAMERA, linear=False, bits=None, keep_location=False):
    space, bits = output_format(path, linear, bits)
    picture = developed(seen_by_camera(SCENE), Look(space=space, bits=bits), camera)
    write_picture(picture, path, keep_location)
    return picture


def read_exif(path):
    if path.suffix in (".png", ".jpg"):
        with Image.open(path) as image:
            return image.getexif()
    exif = Image.Exif()
    exif.load(path.read_bytes())
    return exif


def libraw_linear(path):
    with rawpy.imread(str(path)) as raw:
        options = {"no_auto_bright": True, "adjust_maximum_thr": 0, "gamma": (1, 1), "output_bps": 16}
        return raw.postprocess(use_camera_wb=True, **options) / 65535


@pytest.mark.parametrize(
    ("name", "bits"), [("a.png", 8), ("a.PNG", 16), ("a.tif", 8), ("a.tiff", 16), ("é [1].tif", 32)]
)
def test_lossless_formats_give_the_pixels_back(tmp_path, name, bits):
    picture = write(tmp_path / name, bits=bits)
    pixels = imagecodecs.imread(tmp_path / name)
    assert pixels.itemsize == bits // 8 and np.array_equal(pixels, picture.pixels)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_jpeg_is_close(tmp_path):
    picture = write(tmp_path / "a.jpg")
    assert np.abs(imagecodecs.imread(tmp_path / "a.jpg").astype(int) - picture.pixels).mean() < 1


@pytest.mark.parametrize(
    ("name", "linear", "shown"), [("a.jpg", 0, 128), ("a.tif", 0, 128), ("a.tif", 1, 188), ("a.png", 1, 188)]
)
def test_the_embedded_profile_tells_linear_from_srgb(tmp_path, name, linear, shown):
    write(tmp_path / name, linear=linear)
    with Image.open(tmp_path / name) as image:
        profile = io.BytesIO(image.info["icc_profile"])
    patch = ImageCms.profileToProfile(Image.new("RGB", (1, 1), (128, 128, 0)), profile, ImageCms.createProfile("sRGB"))
    assert patch.getpixel((0, 0)) == pytest.approx((shown, shown, 0), abs=1)


def test_png_is_tagged_as_srgb_and_as_ours(tmp_path):
    write(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert "srgb" in image.info and image.info["Software"].startswith("bipnet ")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.dng"])
def test_camera_lens_exposure_and_date_carry_over_and_location_only_on_request(tmp_path, name):
    path = tmp_path / name
    write(path, camera_with_exif())
    exif = read_exif(path)
    shot = exif.get_ifd(IFD.Exif)
    assert (exif[Base.Make], exif[Base.Model]) == ("Acme", "One") and exif[Base.Software].startswith("bipnet ")
    assert exif[Base.Orientation] == (6 if name == "a.dng" else 1)
    assert shot[Base.LensModel].encode("latin-1").decode() == "35mm ƒ/1.8" and shot[Base.ISOSpeedRatings] == 3200
    assert (shot[Base.ExposureTime], shot[Base.ExposureBiasValue]) == pytest.approx((1 / 60, -1 / 3))
    assert shot[Base.DateTimeOriginal] == "2024:05:06 07:08:09"
    assert b"Secretville" not in path.read_bytes()

    write(path, camera_with_exif(), keep_location=True)
    assert read_exif(path).get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (1, 2, 3)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_accents_in_a_cameras_name_survive(tmp_path, name):
    write(tmp_path / name, replace(CAMERA, model="Żuraw é"))
    assert read_header(tmp_path / name).model == "Żuraw é"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_libraw_sees_the_scene_in_a_dng(tmp_path, orientation):
    write(tmp_path / "a.dng", replace(CAMERA, orientation=orientation))
    assert np.abs(libraw_linear(tmp_path / "a.dng") - upright(SCENE, orientation)).max() < 2e-3


def test_a_dng_of_many_strips_is_whole(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 65536, (1100, 1000, 3), np.uint16)
    write_picture(Picture(upright(pixels, 6), "camera", replace(CAMERA, orientation=6), GAINS), tmp_path / "a.dng")
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        assert np.array_equal(raw.raw_image[..., :3], pixels)


def test_a_dng_holds_white_balance_exposure_and_a_preview(tmp_path):
    pixels, camera = seen_by_camera(SCENE / 4), replace(CAMERA, orientation=8)
    write_picture(developed(pixels, replace(DNG, ev=1.5, white_balance=(2.5, 1, 1.25)), camera), tmp_path / "a.dng")
    exif = read_exif(tmp_path / "a.dng")
    assert exif[Base.AsShotNeutral] == pytest.approx((0.4, 1, 0.8)) and exif[Base.BaselineExposure] == 1.5
    expected = developed(pixels, Look(ev=1.5, white_balance=(2.5, 1, 1.25))).pixels
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        assert np.abs(imagecodecs.jpeg_decode(raw.extract_thumb().data).astype(int) - expected).mean() < 2


def test_a_dng_keeps_the_sources_matrix_and_its_warp_unless_cropped(tmp_path):
    matrix = (9, 10, -2, 10, -1, 10, -4, 10, 12, 10, 2, 10, -1, 10, 2, 10, 6, 10)
    camera = replace(CAMERA, dng_tags={50721: (10, 9, matrix), 50778: (3, 1, 17), 51022: (7, len(WARP), WARP)})
    for window, warp in ((None, WARP), (Window(8, 8, 64, 64), None)):
        write_picture(developed(seen_by_camera(SCENE), DNG, camera, window=window), tmp_path / "a.dng")
        with tifffile.TiffFile(tmp_path / "a.dng") as tiff:
            first = tiff.pages.first
            assert (first.tags.valueof(50721), first.tags.valueof(50778)) == (matrix, 17)
            assert first.pages[0].tags.valueof(51022) == warp


def render_in(editor, path):
    out = path.with_name("rendered.jpg")
    if editor == "libraw":
        return 255 * libraw_linear(path) ** (1 / 2.2)
    if not shutil.which(editor):
        pytest.skip(f"{editor} is not installed")
    arguments = [path, out, "--core", "--disable-opencl"] if editor == "darktable-cli" else ["-o", out, "-c", path]
    command = [shutil.which(editor), *arguments]
    subprocess.run(command, env={"HOME": str(path.parent)}, check=True, capture_output=True, timeout=120)
    return imagecodecs.imread(out).astype(float)


@pytest.mark.parametrize("editor", ["libraw", "darktable-cli", "rawtherapee-cli"])
def test_shadows_greys_and_clipped_areas_are_neutral_in_editors(tmp_path, editor):
    steps = np.repeat([0.003, 0.15, 1.3, 5], 64)[None, :, None] * np.ones((128, 1, 3))
    shading = np.float32([[[2.5, 2, 2]] + [[1, 1, 1]] * 15])
    pixels = np.minimum(seen_by_camera(steps), 1)
    write_picture(developed(pixels, DNG, replace(CAMERA, shading=shading)), tmp_path / "a.dng")
    picture = render_in(editor, tmp_path / "a.dng")
    samples = picture[len(picture) // 2, picture.shape[1] // 8 :: picture.shape[1] // 4]
    assert np.ptp(samples, axis=1).max() <= 3 and samples[0, 1] < 30 < samples[1, 1] < samples[3, 1]


@pytest.mark.parametrize("layout", BAYER_LAYOUTS)
def test_a_mosaic_dng_reads_as_a_cameras_own(tmp_path, layout):
    sites = np.tile(np.reshape(["RGB".index(colour) for colour in layout], (2, 2)), (16, 20))
    mosaic = np.rint(512 + 15871 * seen_by_camera([0.5, 0.3, 0.1])[sites])
    write_mosaic_dng(tmp_path / "a.dng", mosaic, layout, 512, 16383, CAMERA, 1 / 60, iso=800)
    assert libraw_linear(tmp_path / "a.dng")[16, 20] == pytest.approx((0.5, 0.3, 0.1), abs=2e-3)
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        assert (raw.other.iso_speed, raw.other.shutter_speed) == pytest.approx((800, 1 / 60))
    assert b"bipnet" not in (tmp_path / "a.dng").read_bytes()


def test_a_picture_that_the_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(BipnetError, match="JPEG cannot hold a 16-bit"):
        write_picture(Picture(np.zeros((4, 4, 3), np.uint16)), tmp_path / "a.jpg")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.dng"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file_and_nothing_else(tmp_path, name):
    resource = pytest.importorskip("resource")
    path = tmp_path / name
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(BipnetError, match="cannot be written"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize("bits", [8, 16])
def test_png_takes_a_read_only_view_of_a_picture(tmp_path, bits):
    picture = developed(seen_by_camera(SCENE), Look(bits=bits), CAMERA)
    picture.pixels.flags.writeable = False
    for pixels in (picture.pixels, picture.pixels[::-1, ::3]):
        write_picture(replace(picture, pixels=pixels), tmp_path / "a.png")
        assert np.array_equal(imagecodecs.png_decode((tmp_path / "a.png").read_bytes()), pixels)


def test_paths_may_be_plain_strings(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(40, 48, 3), dtype=np.uint8)
    write_picture(Picture(pixels), f"{tmp_path}/a.png")
    (frame,) = read_frames(f"{tmp_path}/a.png")
    assert frame.pixels.shape == pixels.shape
