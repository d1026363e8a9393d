"""Work out where a model call goes, and with which key.

Security: a repository can set a session's environment. So a session may
supply a key, but a URL comes only from the user's configuration or from
the supervisor's own environment.
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from captain_hook.host.models import FailureKind, Size
from capthook.capabilities.model_config import ModelConfig

SIZES: tuple[Size, ...] = ("small", "medium", "large")


class CallFailed(Exception):
    """A model call gave no answer."""

    def __init__(self, kind: FailureKind, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


@dataclass(frozen=True)
class Endpoint:
    """A service. For `claude`, `url` is the program's path."""

    name: str
    url: str = ""
    url_variable: str = ""
    key_variable: str = ""
    # From small to large; the last one also serves the sizes above it.
    models: tuple[str, ...] = ()
    needs_key: bool = True
    key: str = field(default="", repr=False)

    def model(self, size: Size) -> str:
        return self.models[min(SIZES.index(size), len(self.models) - 1)]

    def address(self, path: str) -> str:
        """People give a base URL both with and without its `/v1`."""
        base = self.url.rstrip("/")
        return f"{base}/{path}" if "/v1/" in f"{base}/" else f"{base}/v1/{path}"


_ANTHROPIC_MODELS = ("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6")
_KNOWN = (
    Endpoint("claude", models=("haiku", "sonnet", "opus"), needs_key=False),
    Endpoint(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", _ANTHROPIC_MODELS
    ),
    Endpoint("openai", "https://api.openai.com", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    Endpoint(
        "cerebras", "https://api.cerebras.ai", "CEREBRAS_BASE_URL", "CEREBRAS_API_KEY", ("qwen-3.8-27b",)
    ),
    Endpoint("ollama", "http://127.0.0.1:11434", needs_key=False),
    Endpoint("llama.cpp", "http://127.0.0.1:8080", models=("default",), needs_key=False),
    Endpoint("jev", "https://api.typesafe.ai", "TYPESAFE_BASE_URL", "TYPESAFE_API_KEY"),
)
DEFAULTS = {endpoint.name: endpoint for endpoint in _KNOWN}


def resolve(
    service: str, config: ModelConfig, own: Mapping[str, str], session: Mapping[str, str]
) -> Endpoint:
    """The endpoint of "default", "cerebras" or "jev". Raises `CallFailed` if it is not set up."""
    name = default_backend(config, own, session) if service == "default" else service
    known = DEFAULTS[name]
    endpoint = replace(known, url=own.get(known.url_variable) or known.url)
    if name == "jev":
        endpoint = replace(endpoint, url=config.jev_url or endpoint.url, models=(config.jev_model,))
    elif service == "default" or name == config.backend:
        endpoint = _configured(endpoint, config)
    if name == "claude":
        return replace(endpoint, url=_claude_program(own))
    key = (session.get(endpoint.key_variable) or own.get(endpoint.key_variable, "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise CallFailed("no_key", f"{endpoint.key_variable} holds characters that no key has")
    is_own_server = name == "openai" and endpoint.url != known.url
    if not key and endpoint.needs_key and not is_own_server:
        raise CallFailed("no_key", f"{endpoint.key_variable} is not set")
    if not endpoint.models:
        raise CallFailed("no_key", f'the {name} back end needs a model: set small = "NAME" under [models]')
    return replace(endpoint, key=key)


def default_backend(config: ModelConfig, own: Mapping[str, str], session: Mapping[str, str]) -> str:
    if config.backend:
        return config.backend
    if config.url:
        return "openai"
    has_key = any(env.get("ANTHROPIC_API_KEY") for env in (own, session))
    return "anthropic" if has_key and not shutil.which("claude", path=own.get("PATH", "")) else "claude"


def _configured(endpoint: Endpoint, config: ModelConfig) -> Endpoint:
    named = (config.small, config.medium, config.large)
    models: list[str] = []
    for size, name in zip(SIZES, named, strict=True):
        if name or len(endpoint.models) == len(SIZES):
            models.append(name or endpoint.model(size))
        else:
            models += models[-1:] or [*filter(None, named), *endpoint.models][:1]
    key_variable = config.key_variable or endpoint.key_variable
    return replace(endpoint, url=config.url or endpoint.url, key_variable=key_variable, models=tuple(models))


def _claude_program(own: Mapping[str, str]) -> str:
    if program := shutil.which("claude", path=own.get("PATH", "")):
        return program
    raise CallFailed("no_key", "`claude` is not on the supervisor's PATH, and no other back end is set")
