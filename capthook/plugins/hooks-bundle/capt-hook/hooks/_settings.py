"""What the hooks' settings share. Each hook has its own class, so a mistyped value stops only that one."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Self, cast

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from captain_hook import BaseHookEvent
from captain_hook.settings import SettingsSource

PREFIX = "HOOKS_BUNDLE_"
_source = cache(SettingsSource)


class BundleSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    @classmethod
    def current(cls) -> Self:
        try:
            return cast(Self, _source(cls).current())
        except ValidationError as error:
            fault = error.errors()[0]
            variable = f"{PREFIX}{fault['loc'][0]}".upper()
            raise ValueError(f"{variable} is wrong ({fault['msg']}). Correct it or unset it") from None


def holds_home(folder: Path | str) -> bool:
    return Path.home().resolve().is_relative_to(Path(folder).resolve())


def project_is_home(evt: BaseHookEvent) -> bool:
    """A pack may neither list the home folder nor write to the user's own `.claude`."""
    return holds_home(evt.ctx.repo_root)


def in_project(evt: BaseHookEvent, path: Path | str) -> Path:
    return evt.ctx.repo_root / Path(path).expanduser()


def shown(evt: BaseHookEvent, path: Path) -> str:
    root = evt.ctx.repo_root
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
