"""Requests to the language service. They need no capability: it sees only the text that it is sent."""

from typing import ClassVar, Literal

import msgspec

from captain_hook.host import HostError, Request

# spaCy takes about a second for this much. The library sends longer texts in pieces.
PARSE_LIMIT = 20_000
PartOfSpeech = Literal["n", "v", "a", "s", "r"]


class LanguageUnavailable(HostError):
    """spaCy or its model is not installed. The user has been told, and the rule is off."""


class Word(msgspec.Struct, frozen=True, array_like=True):
    """A token in spaCy's terms, lower-cased. `head` is an index into its sentence."""

    text: str
    lemma: str
    pos: str
    tag: str
    dep: str
    head: int


class Parsed(msgspec.Struct, frozen=True):
    sentences: list[list[Word]] = []
    # Why there is no parser, and how to get one.
    unavailable: str | None = None


class ParseText(Request[Parsed], frozen=True):
    parks: ClassVar[bool] = True
    text: str


class FindSynonyms(Request[list[str] | None], frozen=True):
    """WordNet's synonyms of the terms, or None without WordNet."""

    parks: ClassVar[bool] = True
    terms: list[str]
    pos: PartOfSpeech
