"""The user's `config.toml`. Nothing in a repository or a session's environment can change it."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from capthook.capabilities.model_config import ModelConfig
from capthook.files import UnreadableFile, read_toml, unless_newer

VERSION = 1
Positive = Annotated[float, msgspec.Meta(gt=0)]


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1] = 1
    # The answer before a tool runs when a pack hangs or crashes. "allow" only withholds our objection.
    on_failure: Literal["ask", "deny", "allow"] = "ask"
    # How long a rule may compute. Time parked on a model or a program counts only against the event.
    rule_timeout_seconds: Positive = 5
    idle_worker_seconds: Positive = 600
    idle_builtin_workers: Annotated[int, msgspec.Meta(ge=0)] = 20
    workers_per_pack: Annotated[int, msgspec.Meta(ge=2, le=64)] = 4
    worker_memory_mb: Annotated[int, msgspec.Meta(ge=128)] = 1024
    log_days: Positive = 30
    log_rows: Annotated[int, msgspec.Meta(ge=1)] = 200_000
    models: ModelConfig = msgspec.field(default_factory=ModelConfig)


def load_config(path: Path) -> Config:
    try:
        return msgspec.convert(unless_newer(path, read_toml(path), VERSION), Config)
    except FileNotFoundError:
        return Config()
    except msgspec.ValidationError as error:
        raise UnreadableFile(f"{path} has a wrong setting: {_in_plain_words(error)}") from error


def _in_plain_words(error: msgspec.ValidationError) -> str:
    unknown = re.search(r"unknown field `(.*?)`", str(error))
    if unknown is None:
        return str(error).replace(" - at `$.", " for `")
    places = {
        **{name: f"`{name}` at the top of the file" for name in Config.__struct_fields__},
        **{name: f"`{name}` under [models]" for name in ModelConfig.__struct_fields__},
        "models": "[models]",
    }
    close = difflib.get_close_matches(unknown[1], places, 1)
    return f"`{unknown[1]}` is not known there" + (f" (try {places[close[0]]})" if close else "")
