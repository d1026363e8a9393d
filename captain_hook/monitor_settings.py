"""The `HOOKS_PERFORMANCE_*` variables, validated."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from captain_hook.monitor_defaults import PREFIX, JudgeDefaults, SamplerDefaults


class SamplerSettings(BaseSettings, SamplerDefaults):
    """The ten keys that the supervisor reads."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, allow_inf_nan=False, frozen=True)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        """From `environ` alone. Raises `ValueError`, naming each variable that is wrong."""
        # Every field is passed, so that the process's own environment supplies none.
        values = {
            name: environ.get(PREFIX + name.upper(), field.default)
            for name, field in cls.model_fields.items()
        }
        try:
            return cls(**values)
        except ValidationError as error:
            faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise ValueError("; ".join(faults)) from error


class PerformanceSettings(SamplerSettings, JudgeDefaults):
    """All thirteen keys, as the `performance` pack reads them."""
