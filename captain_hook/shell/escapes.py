"""Backslash escapes, as `$'…'`, `echo -e` and `printf` read them."""

import re

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|[0-7]{1,3}|c.|.)", re.S)
_NAMED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def decode_escapes(text: str) -> str:
    # Octal and hex escapes are bytes, and several of them may spell one character.
    data = bytearray()
    for index, piece in enumerate(_ESCAPE.split(text)):
        data += _decode(piece) if index % 2 else piece.encode(errors="replace")
    return data.decode(errors="replace")


def _decode(escape: str) -> bytes:
    kind, digits = escape[0], escape[1:]
    if kind in "01234567":
        return bytes([int(escape, 8) & 0xFF])
    if not digits:
        return _NAMED.get(kind, "\\" + kind).encode(errors="replace")
    if kind == "x":
        return bytes([int(digits, 16)])
    if kind == "c":
        return bytes([ord(digits) & 0x1F])
    return chr(min(int(digits, 16), 0x10FFFF)).encode(errors="replace")
