import struct
import sys
import zlib
from fractions import Fraction

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from burstcli.errors import BipnetError
from burstcli.reading import read_frames, read_header, read_preview, rendered

CODE = np.array([200, 120, 60], np.uint8)
LINEAR = ((CODE / 255 + 0.055) / 1.055) ** 2.4
RGB = np.tile(CODE, (32, 48, 1))
ALPHA = np.full((32, 48, 1), 255, np.uint8)
RGB_16 = RGB.astype(np.uint16) * 257
# The published matrices from each space to linear sRGB.
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
ADOBE_TO_SRGB = np.array([[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]])


def colour_of(path):
    (frame,) = read_frames(path)
    header = read_header(path)
    assert (*header.size, header.channels) == np.atleast_3d(frame.pixels).shape
    assert frame.camera.rendered and frame.processed and header.rendered
    assert frame.pixels.dtype in (np.uint16, np.float32)
    assert read_preview(path).ndim == 2
    return frame.pixels[9, 9] / frame.white_dn


def pillow(mode, **options):
    return lambda path: Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(path, **options)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


COLOUR_FILES = {
    "plain.jpg": pillow("RGB", quality=100),
    "progressive.jpg": pillow("RGB", quality=100, progressive=True),
    "cmyk.jpg": pillow("CMYK", quality=100),
    "really png.jpg": pillow("RGB", format="PNG"),
    "srgb profile.jpg": pillow("RGB", quality=100, icc_profile=imagecodecs.cms_profile("srgb")),
    "broken profile.jpg": pillow("RGB", quality=100, icc_profile=b"x" * 16 + b"RGB " + b"x" * 200),
    "broken exif.jpg": pillow("RGB", quality=100, exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff"),
    "palette.png": pillow("P"),
    "alpha.png": png(np.dstack([RGB, ALPHA])),
    "deep.png": png(RGB_16),
    "palette.tif": pillow("P"),
    "cmyk.tif": pillow("CMYK"),
    "alpha.tif": tiff(np.dstack([RGB, ALPHA])),
    "deep.tif": tiff(RGB_16, compression="lzw", byteorder=">"),
    "big.tif": tiff(RGB_16, bigtiff=True),
    "planes.tif": tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
    "jpeg.tif": tiff(RGB, compression="jpeg", compressionargs={"level": 100}),
    "float.tif": tiff(np.tile(LINEAR, (32, 48, 1)).astype(np.float32), photometric="rgb"),
}
GREY_FILES = {
    "grey.jpg": lambda path: Image.fromarray(RGB[..., 0]).save(path, quality=100),
    "alpha.png": png(np.dstack([RGB[..., :1], ALPHA])),
    "deep.png": png(RGB_16[..., 0]),
    "deep alpha.png": png(RGB_16[..., :2]),
    "deep.tif": tiff(RGB_16[..., 0]),
    "inverted.tif": tiff(~RGB[..., 0], photometric="miniswhite"),
}


@pytest.mark.parametrize("name", COLOUR_FILES)
def test_every_way_of_saving_a_colour_gives_that_colour(tmp_path, name, capfd):
    COLOUR_FILES[name](tmp_path / name)
    np.testing.assert_allclose(colour_of(tmp_path / name), LINEAR, atol=0.008)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", GREY_FILES)
def test_every_way_of_saving_a_grey_gives_that_grey(tmp_path, name):
    GREY_FILES[name](tmp_path / name)
    assert colour_of(tmp_path / name) == pytest.approx(LINEAR[0], abs=1e-4)


def test_sixteen_bits_are_not_cut_to_eight(tmp_path):
    png(RGB_16 + 100)(tmp_path / "a.png")
    assert (colour_of(tmp_path / "a.png") > LINEAR + 3e-4).all()


def profile(primaries, gamma):
    xyy = [value for x, y in np.reshape(primaries, (3, 2)) for value in (x, y, 1.0)]
    return imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1.0), primaries=xyy, gamma=gamma)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("primaries", "to_srgb"),
    [(rendered.CODED_PRIMARIES[12], P3_TO_SRGB), (rendered.ADOBE_RGB_PRIMARIES, ADOBE_TO_SRGB)],
)
def test_an_embedded_profile_is_converted(tmp_path, suffix, primaries, to_srgb):
    pillow("RGB", icc_profile=profile(primaries, 2.2))(path := tmp_path / f"a{suffix}")
    np.testing.assert_allclose(colour_of(path), to_srgb @ (CODE / 255) ** 2.2, atol=1e-3)


def test_a_profile_that_is_no_curve_and_matrix_is_applied_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(rendered, "_fit_profile", lambda icc, channels: None)
    pillow("RGB", icc_profile=profile(rendered.CODED_PRIMARIES[12], 2.2))(path := tmp_path / "a.png")
    np.testing.assert_allclose(colour_of(path), P3_TO_SRGB @ (CODE / 255) ** 2.2, atol=5e-3)


def test_a_grey_profile_is_converted(tmp_path):
    icc = imagecodecs.cms_profile("gray", whitepoint=(0.3457, 0.3585, 1.0), gamma=1.8)
    Image.fromarray(RGB[..., 1]).save(tmp_path / "a.png", icc_profile=icc)
    assert colour_of(tmp_path / "a.png") == pytest.approx((120 / 255) ** 1.8, abs=1e-3)


def test_a_cameras_adobe_rgb_needs_no_profile(tmp_path):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    pillow("RGB", exif=exif)(tmp_path / "a.png")
    np.testing.assert_allclose(colour_of(tmp_path / "a.png"), ADOBE_TO_SRGB @ (CODE / 255) ** 2.2, atol=1e-3)


def with_chunk(data, offset, kind, body):
    return (
        data[:offset]
        + struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))
        + data[offset:]
    )


def test_png_gamma_and_late_exif_are_honoured(tmp_path):
    exif = Image.Exif()
    exif[274] = 8
    data = with_chunk(bytes(imagecodecs.png_encode(RGB)), 33, b"gAMA", struct.pack(">I", 100_000))
    (path := tmp_path / "a.png").write_bytes(with_chunk(data, -12, b"eXIf", exif.tobytes()[6:]))
    np.testing.assert_allclose(colour_of(path), CODE / 255, atol=1e-4)
    assert read_header(path).orientation == 8


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_carries_over_without_private_parts(tmp_path, suffix):
    exif = Image.Exif()
    exif.update({271: "Maker\x1b[31m", 272: "M1", 274: 6, 315: "Zoë".encode()})
    exif[0x8769] = {33434: IFDRational(1, 8000), 42036: "50mm", 37500: b"notes", 42033: "serial"}
    exif[0x8825] = {1: "N", 2: (IFDRational(52), IFDRational(1), IFDRational(3, 2))}
    pillow("RGB", exif=exif.tobytes())(path := tmp_path / f"a{suffix}")
    (frame,) = read_frames(path)
    assert (frame.pixels.shape[:2], frame.camera.orientation, frame.camera.make) == ((32, 48), 6, "Maker [31m")
    kept = Image.Exif()
    kept.load(frame.camera.exif)
    assert kept.get_ifd(0x8769) == {33434: IFDRational(1, 8000), 42036: "50mm"}
    assert kept.get_ifd(0x8825)[2] == (52, 1, 1.5)
    # Pillow's own TIFF writer has already lost the accent.
    assert ("Zoë".encode() in frame.camera.exif) == ("Zoë".encode() in path.read_bytes())


def test_lab_tiff_is_refused_by_name(tmp_path):
    tiff(RGB, photometric="cielab")(tmp_path / "a.tif")
    with pytest.raises(BipnetError, match="CIELAB"):
        read_header(tmp_path / "a.tif")


@pytest.mark.parametrize(("name", "module", "extra"), [("a.HEIC", "pillow_heif", "heic"), ("a.mp4", "av", "video")])
def test_a_missing_extra_gives_the_install_hint(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"anything")
    with pytest.raises(BipnetError, match=f"{extra} extra: pip install {module}"):
        read_header(tmp_path / name)


@pytest.mark.parametrize(("mode", "pixels"), [("RGB", RGB), ("RGB;16", RGB_16)])
def test_heic_in_display_p3(tmp_path, mode, pixels):
    heif = pytest.importorskip("pillow_heif")
    options = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
    heif.from_bytes(mode, (48, 32), pixels.tobytes()).save(tmp_path / "a.heic", quality=-1, **options)
    np.testing.assert_allclose(colour_of(tmp_path / "a.heic"), P3_TO_SRGB @ LINEAR, atol=0.012)


def test_heic_is_turned_only_once(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[274] = 6
    heif.from_bytes("RGB", (48, 32), RGB.tobytes()).save(tmp_path / "a.heic", exif=exif.tobytes())
    (frame,) = read_frames(tmp_path / "a.heic")
    assert (frame.pixels.shape[:2], frame.camera.orientation) == ((48, 32), 1)


def write_clip(path, *, pixel_format="yuv420p", turn=0, pictures=(RGB,) * 5, aspect=1, interlaced=False, **options):
    """Coded as cameras do, in BT.709 with limited range."""
    av = pytest.importorskip("av")
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            "libx264", rate=25, options={"crf": "1", "x264-params": f"tff={interlaced:d}" if interlaced else ""}
        )
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.colorspace = 48, 32, pixel_format, 1
        codec.sample_aspect_ratio = Fraction(aspect)
        if turn:
            stream.set_display_rotation(turn)
        for pixels in pictures:
            picture = av.VideoFrame.from_ndarray(pixels).reformat(
                format=pixel_format, dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "pixel_format"), [("a.MOV", "yuv420p10le"), ("a.mp4", "yuv420p"), ("a.mkv", "yuv420p")]
)
def test_a_clip_gives_each_frame(tmp_path, name, pixel_format):
    path = write_clip(tmp_path / name, pixel_format=pixel_format)
    frames = list(read_frames(path))
    assert len({frame.name for frame in frames}) == read_header(path).frame_count == 5
    np.testing.assert_allclose(frames[3].pixels[9, 9] / 65535, LINEAR, atol=0.012)


def test_a_clip_states_its_oblong_pixels(tmp_path):
    assert next(read_frames(write_clip(tmp_path / "a.mp4", aspect="3/2"))).camera.pixel_aspect == 1.5


def test_an_interlaced_clip_has_no_comb_teeth(tmp_path):
    pictures = np.zeros((5, 32, 48, 3), np.uint8)
    for field in range(10):
        pictures[field // 2, field % 2 :: 2, : 4 + 4 * field] = 200
    frames = list(read_frames(write_clip(tmp_path / "a.mts", pictures=pictures, interlaced=True)))
    assert len(frames) == 5
    assert set((frames[2].pixels[4:-4, :, 0] > 9000).sum(1)) in ({20}, {24})


def test_a_portrait_clip_has_its_orientation(tmp_path):
    assert read_header(write_clip(tmp_path / "a.mp4", turn=-90)).orientation == 6


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_clip_cut_short_is_an_error(tmp_path, capfd, options):
    noise = np.random.default_rng(0).integers(0, 256, (5, 32, 48, 3), dtype=np.uint8)
    path = write_clip(tmp_path / "a.mp4", pictures=noise, **options)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(BipnetError, match="damaged"):
        list(read_frames(path))
    assert capfd.readouterr().err == ""


def test_a_playlist_named_like_a_clip_is_not_followed(tmp_path):
    write_clip(tmp_path / "other.mp4")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(BipnetError):
        read_header(tmp_path / "a.mp4")
