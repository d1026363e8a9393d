"""Check what the rules need: the configuration, the sandbox, the packs, their grants, and a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import httpx

from capthook.capabilities.grants import grant_command
from capthook.capabilities.model_config import ModelConfig
from capthook.capabilities.models.endpoints import CallFailed, resolve
from capthook.cli.inspection import inspect_packs
from capthook.config import load_config
from capthook.doctor.finding import Finding
from capthook.doctor.trial import registered_command
from capthook.errors import CapthookError
from capthook.files import UnreadableFile
from capthook.packs.discovery import Discovery
from capthook.packs.pack import ActivePacks
from capthook.packs.reading import Reading
from capthook.paths import Paths
from capthook.sandbox.confine import available
from capthook.text import counted

MODEL_CONNECT_SECONDS = 5


def check_packs(project: Path, environ: Mapping[str, str]) -> Iterator[Finding]:
    paths = Paths.from_env(environ)
    discovery = Discovery(paths)
    active = discovery.scan(project)
    yield from [
        Finding("roster", "fail", fault, "Mend the file that is named.") for fault in active.faults
    ] or [Finding("roster", "ok", "The plugin roster and the grants can be read.")]
    yield from list(_waiting(discovery.readings(project))) or [
        Finding("grants", "ok", "No pack waits for a decision.")
    ]
    try:
        config = load_config(paths.config)
    except UnreadableFile as error:
        yield Finding("config", "fail", f"{error}.", "Correct the file, or delete it to get the defaults.")
        return
    yield from _loading(paths, project, active, environ)
    yield _model(paths, config.models, environ)


def _waiting(readings: list[Reading]) -> Iterator[Finding]:
    for reading in readings:
        if reading.waiting:
            pack_id, names = reading.site.id, ", ".join(map(str, reading.waiting))
            fix = f"Look at `capthook caps audit`, then run `{grant_command(pack_id)}`."
            yield Finding(
                "grants", "fail", f"{pack_id} waits for {names}, so some of its rules are off.", fix
            )


def _loading(paths: Paths, project: Path, active: ActivePacks, env: Mapping[str, str]) -> Iterator[Finding]:
    problems, sandboxes, rules = list(active.problems), set(), 0
    for pack, loaded in inspect_packs(paths, active.packs, project, env):
        if isinstance(loaded, CapthookError):
            problems.append(f"{pack.id}: {loaded}")
            continue
        sandboxes.add(loaded.sandbox)
        rules += len(loaded.rules)
        for failure in loaded.failures:
            place = f"{failure.file}:{failure.line}" if failure.line else failure.file
            problems.append(f"{pack.id} does not load: {place}: {failure.message}")
    if reason := available():
        fix = "Use macOS, or Linux 5.13 or newer with Landlock among its security modules."
        yield Finding("sandbox", "fail", f"Packs cannot be confined, so only builtins run: {reason}.", fix)
    elif sandboxes:
        yield Finding("sandbox", "ok", f"Workers prove that they are confined: {min(sandboxes)}.")
    for problem in problems:
        yield Finding("packs", "fail", problem, "Correct or disable the pack. `capthook test` checks it.")
    if not problems:
        yield Finding("packs", "ok", f"{counted(len(active.packs), 'pack')}, {counted(rules, 'rule')}.")


def _model(paths: Paths, config: ModelConfig, environ: Mapping[str, str]) -> Finding:
    """Spends no model call."""
    chosen = bool(config.backend or config.url)
    try:
        endpoint = resolve("default", config, _supervisor_variables(paths), environ)
    except CallFailed as error:
        fix = f"Set up [models] in {paths.config}, or put `claude` on PATH and run `capthook install`."
        return Finding("model", "fail" if chosen else "warn", f"No rule can ask a model: {error}.", fix)
    if chosen and endpoint.name != "claude":
        try:
            httpx.head(endpoint.url, timeout=MODEL_CONNECT_SECONDS, trust_env=False)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            fix = f"Start that server, or correct [models] in {paths.config}."
            return Finding("model", "fail", f"{endpoint.url} does not answer: {error}.", fix)
    return Finding("model", "ok", f"The back end is {endpoint.name}, at {endpoint.url}.")


def _supervisor_variables(paths: Paths) -> dict[str, str]:
    with suppress(UnreadableFile):
        words = registered_command(paths) or []
        return dict(word.split("=", 1) for word in words if "=" in word)
    return {}
