"""The resource monitor's keys, with their defaults and ranges. Light enough for the supervisor to import."""

from typing import Annotated

from annotated_types import Ge, Gt, Le

PREFIX = "HOOKS_PERFORMANCE_"
Seconds = Annotated[float, Ge(1), Le(86_400)]
Count = Annotated[int, Ge(1)]


class SamplerDefaults:
    enabled: bool = True
    sample_interval_seconds: Seconds = 15
    min_runtime_seconds: Seconds = 120
    cpu_fraction: Annotated[float, Gt(0), Le(1)] = 0.5
    sustain_seconds: Seconds = 60
    disk_bytes_per_second: Annotated[float, Ge(0)] = 50 * 1024 * 1024
    grace_seconds: Seconds = 60
    escalate_after_seconds: Annotated[float, Ge(0), Le(86_400)] = 30
    max_tracked_per_session: Count = 32
    registry_cap: Count = 512


class JudgeDefaults:
    terminate: bool = True
    judge_timeout_seconds: Annotated[float, Ge(1), Le(300)] = 3
    max_judge_calls_per_session: Count = 10
