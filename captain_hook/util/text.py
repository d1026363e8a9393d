"""Fit text into a message."""


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, the last of them an ellipsis if some are left out."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def encodable(text: str) -> str:
    """With `?` for each lone surrogate, which JSON can carry in and UTF-8 cannot carry out."""
    return text.encode(errors="replace").decode()
