"""Picks the frames out of folders as they come off a card."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from burstcli.errors import BipnetError
from burstcli.reading import suffixes
from burstcli.reading.files import is_own_output

FEW_STRAYS = 2  # this many pictures beside RAW files are strays, however few the RAW files
EDIT_MARK = re.compile(r"(?<=^img_)e|[-_ ]edit(ed)?(-\d+)?$")  # as Apple, Google and Adobe name an edited copy


def find_frames(inputs: Sequence[Path]) -> list[Path]:
    """The files of one burst, in natural order.

    Named files are sifted like a folder's, so `burst/*` gives the same as `burst`.
    """
    files = [file for path in inputs for file in _expand(path)]
    shots = _sift(files)
    if not shots:
        raise BipnetError(_why_none(inputs, files))
    raws = [path for path in shots if _suffix(path) in suffixes.RAW]
    # Many unpaired pictures may be the burst that was meant. They stay, so that the mixture is reported.
    return raws if raws and len(shots) - len(raws) <= max(len(raws), FEW_STRAYS) else shots


def list_shots(folder: Path) -> list[Path]:
    """One file for each shot in a folder, RAW or not, in natural order; perhaps none."""
    return _sift(_expand(folder))


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts IMG_9 before IMG_10, whatever the case and however accents are composed."""
    parts = re.split(r"([0-9]+)", _fold(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _expand(path: Path) -> list[Path]:
    try:
        if path.is_dir():
            return [entry for entry in path.iterdir() if not entry.is_dir()]
        path.stat()
    except OSError as error:
        raise BipnetError(f"{path}: cannot be read: {error.strerror}") from error
    return [path]


def _sift(files: Iterable[Path]) -> list[Path]:
    distinct = {(path.parent.resolve(), path.name): path for path in files if not path.name.startswith(".")}
    paths = [
        distinct[folder, name]
        for folder, name in sorted(distinct, key=lambda key: (natural_key(str(key[0])), natural_key(key[1])))
    ]
    stills = [path for path in paths if _suffix(path) in suffixes.RAW + suffixes.RENDERED and not is_own_output(path)]
    return _one_per_shot(_without_edits(stills)) or [path for path in paths if _suffix(path) in suffixes.CLIP]


def _without_edits(paths: list[Path]) -> list[Path]:
    shots = {(path.parent, _shot_name(path)) for path in paths}

    def has_original(path: Path) -> bool:
        original, marks = EDIT_MARK.subn("", _shot_name(path))
        return marks > 0 and (path.parent, original) in shots

    return [path for path in paths if not has_original(path)]


def _one_per_shot(paths: list[Path]) -> list[Path]:
    versions = defaultdict(list)
    for path in paths:
        versions[path.parent, _shot_name(path)].append(path)
    kinds = [{_suffix(path) for path in shot} for shot in versions.values()]
    # A full set of conversions wins, since converting is the remedy for a RAW that LibRaw cannot decode.
    converted = all(".dng" in kind for kind in kinds if kind.intersection(suffixes.NATIVE_RAW))
    preference = ((".dng",) if converted else ()) + suffixes.RAW + suffixes.RENDERED
    chosen: set[Path] = set()
    for shot, kind in zip(versions.values(), kinds, strict=True):
        best = min(kind, key=preference.index)
        chosen.update(path for path in shot if _suffix(path) == best)
    return [path for path in paths if path in chosen]


def _shot_name(path: Path) -> str:
    """The stem, also of IMG_1.CR2.jpg and of a Pixel's PXL_1.RAW-01.COVER.jpg."""
    stem = re.sub(r"\.raw-\d+\b.*", "", _fold(path.stem))
    return stem.rpartition(".")[0] if stem.endswith(suffixes.RAW) else stem


def _why_none(inputs: Sequence[Path], files: list[Path]) -> str:
    if not inputs:
        return "no frames: name a folder or some files"
    if own := next((path for path in files if is_own_output(path)), None):
        return f"{inputs[0]}: no frames: {own.name} was written by bipnet, and results are never merged again"
    if files == list(inputs) and files[0].name.startswith("."):
        return f"{files[0]}: no frames: hidden files are not read"
    if inputs[0].is_dir() and any(entry.is_dir() for entry in inputs[0].iterdir()):
        return f"{inputs[0]}: no frames in this folder itself; name a folder inside it, or use `bipnet batch`"
    return f"{inputs[0]}: no frames: expected RAW, DNG, JPEG, PNG, TIFF, HEIC or video files"


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _suffix(path: Path) -> str:
    return path.suffix.lower()
