"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from burstcli.errors import BipnetError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a hidden name beside `path`, and renames it to `path` if the block ends without an error."""
    temporary = path.with_name(f".bipnet-{secrets.token_hex(6)}.part")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise BipnetError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BipnetError(f"{folder}: cannot be made a folder: {error.strerror}") from error
