"""Questions about a parsed English sentence. The tags and relations are those of spaCy's English models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from captain_hook.host.language import Word

Subject = Literal["unnamed", "actor", "passive"]
# "Go back to the plan": a verb reaches its noun through a particle and a preposition.
LINK_STEPS = 3
_NEGATIONS = frozenset({"not", "n't", "never", "no", "neither", "nor", "without", "nothing", "none"})
_SUBJECTS = ("nsubj", "nsubjpass")
_NEW_CLAUSE = ("conj", "ccomp", "advcl", "parataxis", "dep")
# A negation reaches down these relations: "I am not going to leave it".
_GOVERNED = ("xcomp", "acomp", "attr", "dobj", "prep", "pobj", "pcomp", "amod", "advmod", "oprd", *_SUBJECTS)


@dataclass(eq=False)
class Token:
    word: Word
    index: int
    head: Token | None = None
    children: list[Token] = field(default_factory=list)

    def dependents(self, *relations: str) -> list[Token]:
        return [child for child in self.children if child.word.dep in relations]

    def lineage(self) -> list[Token]:
        """This token, then its ancestors."""
        tokens = [self]
        while tokens[-1].head:
            tokens.append(tokens[-1].head)
        return tokens


def linked(words: list[Word]) -> list[Token]:
    tokens = [Token(word, index) for index, word in enumerate(words)]
    for token in tokens:
        if token.word.head != token.index:
            token.head = tokens[token.word.head]
            token.head.children.append(token)
    return tokens


def find(sentence: list[Token], lemmas: Iterable[str], suits: Callable[[Token], bool]) -> Iterator[Token]:
    """The tokens that spell one of the lemmas. Of several words, the one that governs stands for them."""
    words = [token for token in sentence if token.word.text != "-"]
    for lemma in lemmas:
        parts = lemma.replace("-", " ").replace("_", " ").split()
        for start, first in enumerate(words):
            if lemma in (first.word.lemma, first.word.text):
                yield from filter(suits, [first])
            elif len(parts) > 1 and _spells(run := words[start : start + len(parts)], parts):
                yield min(run, key=lambda token: len(token.lineage()))


def is_noun(token: Token) -> bool:
    return token.word.pos in ("NOUN", "PROPN", "PRON", "X") or token.word.dep in ("dobj", "pobj", *_SUBJECTS)


def is_verb(token: Token) -> bool:
    # The small model takes many a curt order ("skip tests") for a compound noun.
    return token.word.pos in ("VERB", "AUX") or (token.index == 0 and _is_verbless(token))


def is_modifier(token: Token) -> bool:
    return token.word.pos in ("ADJ", "ADV", "PART") or token.word.dep in ("amod", "acomp", "oprd", "compound")


def are_linked(anchor: Token, other: Token) -> bool:
    """Whether a short path joins them, without leading into a neighbouring clause."""
    up, down = anchor.lineage(), other.lineage()
    meeting = next((token for token in up if token in down), None)
    if meeting is None or anchor is other:
        return False
    steps = up[: up.index(meeting)] + down[: down.index(meeting)]
    crosses = any(token.word.dep in _NEW_CLAUSE and token.word.pos in ("VERB", "AUX") for token in steps)
    # Two verbs may share a subject or an object: "the build ran and failed", "find and fix the bug".
    own = anchor.dependents(*_SUBJECTS) if other.word.dep in _SUBJECTS else anchor.dependents("dobj")
    return len(steps) <= LINK_STEPS and not (crosses and own)


def is_negated(token: Token) -> bool:
    for governor in token.lineage():
        nearby = [
            *governor.children,
            *(child for each in governor.dependents("dobj") for child in each.children),
        ]
        if any(
            each.word.dep == "neg" or each.word.text in _NEGATIONS
            for each in nearby
            if each.word.dep != "intj"
        ):
            return True
        if governor.word.dep not in _GOVERNED:
            break
    return False


def is_past_predicate(token: Token) -> bool:
    """Whether a verb reports something that has been done."""
    auxiliaries = token.dependents("aux", "auxpass")
    if any(auxiliary.word.tag in ("MD", "TO", "VBG") for auxiliary in auxiliaries):
        return False
    if token.word.dep == "amod" and token.index > 0:
        return False
    return token.word.tag in ("VBD", "VBN") or any(each.word.text == "did" for each in auxiliaries)


def is_prospective(token: Token) -> bool:
    """Whether a verb tells of something intended or under way, and not of what was or might have been."""
    auxiliaries = [auxiliary.word for auxiliary in token.dependents("aux", "auxpass")]
    looks_back = any(word.tag == "VBD" or word.lemma in ("have", "'ve") for word in auxiliaries)
    is_attribute = token.word.tag == "VBN" and not auxiliaries
    return not (looks_back or is_attribute or is_past_predicate(token))


def has_nominal_subject(token: Token) -> bool:
    """Whether a verb's subject is named, and is no mere pronoun."""
    return any(subject.word.pos != "PRON" for subject in token.dependents(*_SUBJECTS))


def subject_kind(token: Token) -> Subject:
    """`unnamed` without a named subject; otherwise `actor` if the verb has an object, else `passive`."""
    if not has_nominal_subject(token):
        return "unnamed"
    return "actor" if token.dependents("dobj") else "passive"


def _spells(run: list[Token], parts: list[str]) -> bool:
    return len(run) == len(parts) and all(
        part in (token.word.lemma, token.word.text) for token, part in zip(run, parts, strict=True)
    )


def _is_verbless(token: Token) -> bool:
    return token.lineage()[-1].word.pos not in ("VERB", "AUX")
