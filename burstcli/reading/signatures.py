"""Tells a maker's container by the start of the file, since names can be changed."""

import re

PHASE_ONE_MARK = re.compile(rb"IIII.waR|MMMMRaw", re.DOTALL)


def is_raf(head: bytes) -> bool:
    return head.startswith(b"FUJIFILM")


def is_cr2(head: bytes) -> bool:
    return head[8:10] == b"CR"


def is_cr3(head: bytes) -> bool:
    return head[4:12] == b"ftypcrx "


def is_orf(head: bytes) -> bool:
    return head.startswith((b"IIRO", b"IIRS"))


def is_rw2(head: bytes) -> bool:
    return head.startswith(b"IIU\0")


def is_phase_one(head: bytes) -> bool:
    """Leaf's and Mamiya's later backs write the same format."""
    return bool(PHASE_ONE_MARK.search(head[:40]))
