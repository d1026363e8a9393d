"""Hide secrets in text that is logged, shown or sent to a model. A best effort, in linear time.

Every pattern starts at a word's edge or has bounded repeats, so no input makes one scan twice.
"""

import re
from collections.abc import Sequence

HIDDEN = "[redacted]"

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|token|credential|apikey|authorization|cookie|signature"
    r"|(?:api|access|private|signing|master|license|encryption|account)[_-]?key"
    r"|(?<![a-z])(?:pass|pw|auth|key|sig|dsn|pat|jwt)(?![a-z])|_pwd(?![a-z]))"
)
_SECRET_NAME = re.compile(_SECRET_WORD, re.IGNORECASE)
# Names that only point at a secret, or count something.
_HARMLESS_NAME = re.compile(
    r"(?:[_.-](?:file|path|dir|stdin|name|type|id|sock|env|limit|count)|tokens|tokenizer)$|^-*no-",
    re.IGNORECASE,
)
# One shell word, whose last quote may be cut off. A substitution is a command, and stays readable.
_VALUE = r"""(?!"?\$\()(?:\\?"[^"\n]*+"?|'[^'\n]*+'?|(?:\\[^"\n]|[^\s"'\\;&|])++)"""
_WORD_VALUE = re.compile(_VALUE)
_LINE_VALUE = re.compile(r"""\\?"[^"\n]*+"?|'[^'\n]*+'?|[^\n"'\\]++""")
_NAME_AND_SEPARATOR = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)(?P<separator>\\?["']?(?:=|[ \t]=[ \t]|:(?!//|:)[ \t]*+)"""
    r"|[ \t]++(?![-<>]))"
)
_COMMAND_PART = r"[^\n;&|]{0,200}?"

# Each needs one of its clues in the lower-cased text, and hides what follows its first group.
_SHAPES = [
    (clues.split(), re.compile(pattern))
    for clues, pattern in {
        "-----begin": r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----)(?:[^-]|-(?!----))*+",
        "://": r"(://[^\s/:@]*+:)[^\s/]{1,500}(?=@)|(://)[\w-]{20,}+(?=@)",
        "bearer": r"(?i)(\bbearer )[\w.~+/=-]{8,}+",
        "hooks.slack webhooks/": r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]++",
        "curl": rf"""(\bcurl\b{_COMMAND_PART}\s(?:-[a-zA-Z]{{0,5}}[uU] ?|--(?:proxy-)?user[ =])"""
        r"""["']?[^\s:]{0,99}:)[^\s"']++""",
        "mysql mariadb": rf"(\b(?:mysql|mariadb)\w{{0,9}}{_COMMAND_PART}\s-p){_VALUE}",
        "sshpass login mongo": rf"(\b(?:sshpass|login|mongo\w{{0,9}})\b{_COMMAND_PART}\s-p ?){_VALUE}",
        "redis-cli": rf"(\bredis-cli\b{_COMMAND_PART}\s-a ){_VALUE}",
        "config": rf"(?i)(\bconfig(?:ure)? set \S{{0,99}}?{_SECRET_WORD}\S{{0,30}} ){_VALUE}",
        "sk- sk_ rk_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat- xox xapp- npm_ pypi- hf_ aiza ya29.": (
            r"(?<![\w-])()(?:(?:c?sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-"
            r"|xapp-|pypi-Ag|AIza|ya29\.)[\w-]{16,}+|(?:npm|hf|gsk)_[A-Za-z0-9]{30,}+)"
        ),
        "akia asia": r"\b()A[KS]IA[A-Z0-9]{16}\b",
        "eyj": r"(?<![\w-])()eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
    }.items()
]
_NAME_CLUES = "pass secret token credential key auth cookie sig dsn pat jwt pw".split()  # noqa: SIM905


def redact(text: str) -> str:
    """Replace passwords, keys and tokens with a placeholder, and keep the rest."""
    lowered = text.lower()
    for clues, shape in _SHAPES:
        if any(map(lowered.__contains__, clues)):
            text = shape.sub(lambda match: match[match.lastindex or 1] + HIDDEN, text)
    return _hide_named_values(text) if any(map(lowered.__contains__, _NAME_CLUES)) else text


def redact_argv(argv: Sequence[str]) -> str:
    """One line for an argument vector, in which a secret that holds spaces is hidden whole."""
    words = []
    for before, word in zip(["", *argv], argv, strict=False):
        name, equals, _ = word.partition("=")
        if (
            before.startswith("-")
            and "=" not in before
            and _names_secret(before)
            and not word.startswith("-")
        ):
            words.append(HIDDEN)
        elif equals and " " not in name and _names_secret(name):
            words.append(f"{name}={HIDDEN}")
        else:
            word = redact(word)
            words.append(f"'{word}'" if " " in word or not word else word)
    return redact(" ".join(words))


def _names_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def _hide_named_values(text: str) -> str:
    """`NAME=value`, `--name value`, `Name: value` and `"name": "value"`."""
    kept, position = [], 0
    for match in _NAME_AND_SEPARATOR.finditer(text):
        name, separator = match.group("name", "separator")
        is_prose = separator.isspace() and not name.startswith("-")
        if match.start() < position or is_prose or not _names_secret(name):
            continue
        is_header = ":" in separator and name.lower().endswith(("authorization", "cookie"))
        value = (_LINE_VALUE if is_header else _WORD_VALUE).match(text, match.end())
        if value and not (_is_reference(value[0]) or value[0].startswith(HIDDEN)):
            kept += [text[position : value.start()], _hidden_in_quotes(value[0])]
            position = value.end()
    return "".join(kept) + text[position:]


def _is_reference(value: str) -> bool:
    return bool(re.fullmatch(r'"?\$\{?[A-Z_][A-Z0-9_]*+\}?"?', value))


def _hidden_in_quotes(value: str) -> str:
    quote = next((quote for quote in ('\\"', '"', "'") if value.startswith(quote)), "")
    return quote + HIDDEN + quote
