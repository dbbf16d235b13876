"""Keeps users' text as text."""

import re


def printable(text: str) -> str:
    """Without what could end a line, steer a terminal or fail to encode."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def slug(name: str) -> str:
    """One token in any text format, and safe as a file's name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[-48:] or "mesh"
