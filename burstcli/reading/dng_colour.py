"""The colour tags of a DNG: what they mean for developing, and which of them a merged DNG keeps."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from burstcli.frame import Camera, DngTag
from burstcli.reading import colour, suffixes
from burstcli.reading.dng_file import Code, DngFile
from burstcli.reading.withheld import whole_stops


class Calibration(NamedTuple):
    """The codes of the tags that describe the camera under one illuminant."""

    illuminant: int
    colour_matrix: int
    camera_calibration: int
    forward_matrix: int
    hue_sat_map: int


CALIBRATIONS = (Calibration(50778, 50721, 50723, 50964, 50938), Calibration(50779, 50722, 50724, 50965, 50939))
# EXIF light sources, by code. The others are kinds of daylight.
KELVIN = {2: 4200, 3: 2850, 13: 5000, 14: 4200, 15: 3450, 16: 2950, 17: 2856, 18: 4874, 21: 6504, 23: 5003, 24: 3200}
DAYLIGHT_KELVIN = 5500
HUE_SAT_MAP_DIMS, HUE_SAT_MAP_ENCODING = 50937, 51107
LOOK_TABLE_DIMS, LOOK_TABLE_DATA, LOOK_TABLE_ENCODING = 50981, 50982, 51108
PROFILE_NAME, PROFILE_COPYRIGHT = 50936, 50942
MAX_BASELINE_EV = 16
MAX_MATRIX_ENTRY = 1000


def read_camera(dng: DngFile, *, grey: bool) -> Camera:
    """White balance, matrix and baseline exposure, with the tags that say the same."""
    tags = colour.model_tags(dng.text(Code.UNIQUE_CAMERA_MODEL))
    baseline_ev = _baseline_ev(dng)
    if grey:
        return Camera(baseline_ev=baseline_ev, dng_tags=tags)
    usable = [each for each in CALIBRATIONS if colour.camera_to_srgb(_xyz_to_camera(dng, each)) is not None]
    # The matrix nearest daylight, not a blend of two: that is all LibRaw has for the RAW that a DNG was made from.
    nearest = min(usable, key=lambda each: abs(_kelvin(dng, each) - KELVIN[colour.D65_ILLUMINANT]), default=None)
    xyz_to_camera = _xyz_to_camera(dng, nearest) if nearest else np.linalg.inv(colour.SRGB_TO_XYZ)
    neutrals = [dng.numbers(Code.AS_SHOT_NEUTRAL, 3), _neutral_of_white_xy(dng, usable)]
    neutrals.append(xyz_to_camera @ colour.SRGB_TO_XYZ.sum(1))
    with np.errstate(all="ignore"):
        white_balance = colour.first_white_balance(1 / neutral for neutral in neutrals if neutral is not None)
    to_srgb = colour.camera_to_srgb(xyz_to_camera)
    assert to_srgb is not None
    tags |= _profile_tags(dng, usable) if usable else colour.daylight_matrix_tags(to_srgb, white_balance)
    return Camera(white_balance=white_balance, camera_to_srgb=to_srgb, baseline_ev=baseline_ev, dng_tags=tags)


def _baseline_ev(dng: DngFile) -> float:
    stops = dng.number(Code.BASELINE_EXPOSURE, 0.0)
    if abs(stops) > MAX_BASELINE_EV:
        return 0.0
    # A converter's taste in brightness would part the picture from that of the camera's RAW.
    converted = dng.text(Code.ORIGINAL_RAW_FILE_NAME).lower().endswith(suffixes.NATIVE_RAW)
    return whole_stops(stops) if converted else stops


def _matrix(dng: DngFile, code: int) -> np.ndarray | None:
    values = dng.numbers(code, 9)
    if values is None or abs(values).max() > MAX_MATRIX_ENTRY or not colour.is_invertible(values.reshape(3, 3)):
        return None
    return values.reshape(3, 3)


def _analog_balance(dng: DngFile) -> np.ndarray:
    gains = dng.numbers(Code.ANALOG_BALANCE, 3)
    return gains if gains is not None and gains.min() > 0 and gains.max() < colour.MAX_GAIN else np.ones(3)


def _xyz_to_camera(dng: DngFile, calibration: Calibration) -> np.ndarray:
    """AnalogBalance x CameraCalibration x ColorMatrix; zeros without the last."""
    matrix, unit = _matrix(dng, calibration.colour_matrix), _matrix(dng, calibration.camera_calibration)
    if matrix is None:
        return np.zeros((3, 3))
    return _analog_balance(dng)[:, None] * (matrix if unit is None else unit @ matrix)


def _kelvin(dng: DngFile, calibration: Calibration) -> float:
    return KELVIN.get(round(dng.number(calibration.illuminant, 0)), DAYLIGHT_KELVIN)


def _neutral_of_white_xy(dng: DngFile, usable: list[Calibration]) -> np.ndarray | None:
    """The camera's response to the stated white, with the matrices blended by inverse colour temperature."""
    white = dng.numbers(Code.AS_SHOT_WHITE_XY, 2)
    if white is None or not usable or not (white[0] > 0 and white[1] > 0.2 and white.sum() < 1):
        return None
    x, y = white
    slope = (x - 0.3320) / (0.1858 - y)
    kelvin = max(float(np.polyval([449, 3525, 6823.3, 5520.33], slope)), 1000)  # McCamy's approximation
    ordered = sorted(usable, key=lambda each: -_kelvin(dng, each))
    responses = np.array([_xyz_to_camera(dng, each) @ [x, y, 1 - x - y] for each in ordered])
    inverse_kelvins = [1 / _kelvin(dng, each) for each in ordered]
    return np.array([np.interp(1 / kelvin, inverse_kelvins, channel) for channel in responses.T])


def _profile_tags(dng: DngFile, usable: list[Calibration]) -> dict[int, DngTag]:
    """Written afresh from checked values, so that a damaged tag never reaches the output."""
    tags: dict[int, DngTag] = {Code.ANALOG_BALANCE.value: colour.rational_tag(_analog_balance(dng), "2I")}
    for source, target in zip(usable, CALIBRATIONS, strict=False):
        tags[target.illuminant] = ("H", 1, round(dng.number(source.illuminant, 0)) % 255)
        for old, new in zip(source[1:4], target[1:4], strict=True):
            if (matrix := _matrix(dng, old)) is not None:
                tags[new] = colour.rational_tag(matrix)
        tags |= _table_tags(dng, HUE_SAT_MAP_DIMS, HUE_SAT_MAP_ENCODING, source.hue_sat_map, target.hue_sat_map)
    tags |= _table_tags(dng, LOOK_TABLE_DIMS, LOOK_TABLE_ENCODING, LOOK_TABLE_DATA, LOOK_TABLE_DATA)
    signatures = (Code.CAMERA_CALIBRATION_SIGNATURE.value, Code.PROFILE_CALIBRATION_SIGNATURE.value)
    for code in (*signatures, PROFILE_NAME, PROFILE_COPYRIGHT):
        with suppress(UnicodeEncodeError):
            if text := dng.text(code).encode("ascii").decode():
                tags[code] = ("s", 0, text)
    return tags


def _table_tags(dng: DngFile, dims_code: int, encoding_code: int, source: int, target: int) -> dict[int, DngTag]:
    """A table of hue, saturation and value shifts, if it is whole."""
    dims = dng.integers(dims_code, 3)
    table = dng.numbers(source, 3 * dims[0] * dims[1] * dims[2]) if dims and min(dims) > 0 else None
    if dims is None or table is None or abs(table).max() > MAX_MATRIX_ENTRY:
        return {}
    tags: dict[int, DngTag] = {dims_code: ("I", 3, tuple(dims)), target: ("f", table.size, tuple(table.tolist()))}
    if dng.number(encoding_code, 0) == 1:
        tags[encoding_code] = ("I", 1, 1)
    return tags
