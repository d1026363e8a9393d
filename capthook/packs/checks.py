"""What `pack test` demands of a plugin before it is released, beyond what dispatch needs."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from capthook.claude.marketplace import VERSION
from capthook.claude.roster import PLUGIN_JSON
from capthook.errors import CapthookError
from capthook.packs.manifest import GATES, Manifest
from capthook.packs.reading import Reading, plugin_details

DEPENDENCY = {"name": "captain-hook", "marketplace": "captain-hook", "version": ">=11.0.0"}
VERSION_FLOOR = re.compile(r">=\s*(\d{1,9}\.\d{1,9}\.\d{1,9})(\s+<=?\s*\d[\d.]*)?")
RESOURCES = ("spacy:en_core_web_sm", "wordnet:oewn:2025")


def release_faults(reading: Reading) -> Iterator[str]:
    if reading.site.kind == "plugin":
        yield from _plugin_faults(reading)
    yield from _manifest_faults(reading.manifest)


def _plugin_faults(reading: Reading) -> Iterator[str]:
    if PLUGIN_JSON not in reading.tree.entries:
        yield f"{reading.site.root / PLUGIN_JSON} is missing. Name the plugin's root, which holds that file."
        return
    try:
        details = plugin_details(reading)
    except CapthookError:
        # Reading the pack has reported it.
        return
    if fault := _dependency_fault(details.get("dependencies")):
        yield f'{PLUGIN_JSON}: {fault}. List this under "dependencies": {json.dumps(DEPENDENCY)}'


def _dependency_fault(dependencies: Any) -> str | None:
    for entry in dependencies if isinstance(dependencies, list) else ():
        if isinstance(entry, str) and entry.partition("@")[0] == DEPENDENCY["name"]:
            return "the captain-hook dependency must be an object with a version floor, not a string"
        if isinstance(entry, dict) and entry.get("name") == DEPENDENCY["name"]:
            if entry.get("marketplace") != DEPENDENCY["marketplace"]:
                return "the captain-hook dependency must name the marketplace captain-hook"
            if not (floor := VERSION_FLOOR.fullmatch(str(entry.get("version")).strip())):
                return "the captain-hook dependency needs a version floor of the form >=X.Y.Z"
            if _numbers(floor[1]) > _numbers(VERSION):
                return (
                    f"the version floor is above the {VERSION} that capthook offers, so the pack cannot load"
                )
            return None
    return "the captain-hook dependency is missing"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _manifest_faults(manifest: Manifest) -> Iterator[str]:
    for resource in manifest.resources:
        if resource not in RESOURCES:
            yield f"pack.toml: unknown resource `{resource}`: {_advice(resource, RESOURCES)}"
    for tool, mapping in manifest.tools.items():
        if tool.startswith("mcp__"):
            yield f"pack.toml: [tools.{tool}] must use the bare name, `{tool.rpartition('__')[2]}`"
        if mapping.behaves_like not in GATES:
            advice = _advice(mapping.behaves_like, GATES)
            yield f"pack.toml: [tools.{tool}] behaves_like `{mapping.behaves_like}` is unknown: {advice}"


def _advice(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:80], list(known), n=1)
    return f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(sorted(known))}"
