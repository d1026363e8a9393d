"""What the hooks' settings share. Each hook has its own class, so a mistyped value stops only that one."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Self, cast

from pydantic_settings import BaseSettings, SettingsConfigDict

from captain_hook import BaseHookEvent, LambdaCondition
from captain_hook.settings import SettingsSource

_source = cache(SettingsSource)
# A pack may neither list the home folder nor write to the user's own `.claude`.
PROJECT_IS_HOME = LambdaCondition(
    lambda evt: Path.home().resolve().is_relative_to(evt.ctx.repo_root.resolve())
)


class BundleSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HOOKS_BUNDLE_", env_ignore_empty=True)

    @classmethod
    def current(cls) -> Self:
        return cast(Self, _source(cls).current())


def in_project(evt: BaseHookEvent, path: Path | str) -> Path:
    return evt.ctx.repo_root / Path(path).expanduser()


def shown(evt: BaseHookEvent, path: Path) -> str:
    root = evt.ctx.repo_root
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
