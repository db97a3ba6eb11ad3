"""Opens a JPEG of any size. Pillow refuses 179 megapixels, which is under our own limit: see `header.check_size`."""

import threading
from pathlib import Path
from typing import IO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

_limit_lock = threading.Lock()


def open_jpeg(source: Path | IO[bytes]) -> JpegImageFile:
    """Reads the header only. Pillow's limit is the whole process's, so it is lifted for no longer than that."""
    with _limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImageFile(source)
        finally:
            Image.MAX_IMAGE_PIXELS = limit
