"""Text files as Windows, spreadsheets and everything else save them."""

from lodmesh.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def utf8(content: bytes) -> bytes:
    """The text as UTF-8 without a byte-order mark, and with newlines for line ends."""
    if not content.isascii() or b"\0" in content[:4]:
        from charset_normalizer import from_bytes

        best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
        if best is None:
            raise InputError("this is not a text file")
        content = str(best).removeprefix("\ufeff").encode()
    if b"\r" in content:
        content = content.replace(b"\r", b"" if b"\r\n" in content else b"\n")
    return content
