"""Pictures to files, which appear whole or not at all."""

from burstcli.writing.checks import check_output, check_page, check_room, output_format
from burstcli.writing.comparison import write_comparison
from burstcli.writing.dng import write_mosaic_dng
from burstcli.writing.formats import encoder_bytes, write_picture

__all__ = [
    "check_output",
    "check_page",
    "check_room",
    "encoder_bytes",
    "output_format",
    "write_comparison",
    "write_mosaic_dng",
    "write_picture",
]
