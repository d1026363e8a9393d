"""Make model calls for packs that hold `llm`, within a budget, and record what fails."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import trio

from captain_hook.host import models as wire
from capthook.capabilities.models import chat, jev
from capthook.capabilities.models.endpoints import CallFailed, Endpoint, default_backend, resolve
from capthook.capabilities.service import UNLIMITED, Asker, Context, Service, Verb
from capthook.capabilities.vocabulary import Cap
from capthook.claude.headless import KEY_VARIABLES, Claude
from capthook.files import Stamp, stamp
from capthook.redact import redact
from capthook.sandbox.policy import policy_for
from capthook.supervisor import journal
from capthook.text import printable, shorten

PROMPT_LIMIT = 500_000
# For each pack in each session. A `claude` process takes some hundred megabytes.
CALLS_AT_ONCE = 8
ACCOUNTS_KEPT = 500
# For each pack in each session, so that one cannot push the others out of the log.
FAILURES_LOGGED = 200
# Kept back from the event's deadline, so that the rule can still answer after a timeout.
REPLY_SECONDS = 0.3
SAFETY_RULES_SECONDS = 10
DETAIL_LENGTH = 300
Answer = TypeVar("Answer")

log = logging.getLogger(__name__)


@dataclass
class Account:
    """What one pack has asked of models in one session."""

    calls: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    last_failure: str | None = None
    slots: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(CALLS_AT_ONCE))


class Models(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By pack and session, the least recently used first.
        self._accounts: dict[tuple[str, str], Account] = {}
        self._safety_rules: dict[Stamp, str | None] = {}
        self._reading_rules = trio.Lock()

    def verbs(self) -> Iterable[Verb]:
        # None is marked as having an effect: in a dry run they answer "off", which rules take quietly.
        return (
            Verb(wire.AskModel, self._ask, needs=Cap.LLM, at_once=UNLIMITED),
            Verb(wire.Classify, self._classify, needs=Cap.LLM, at_once=UNLIMITED),
            Verb(wire.ModelIsReady, self._is_ready, needs=Cap.LLM),
            Verb(wire.RejectCompletion, self._reject, needs=Cap.LLM),
            Verb(wire.SafetyRules, self._read_safety_rules, needs=Cap.LLM),
        )

    def statistics(self) -> Mapping[str, Any]:
        config = self.context.config.models
        usage = [
            {
                "pack": pack,
                "session": session,
                "calls": account.calls.total(),
                "calls_by_service": dict(account.calls),
                "failures": account.failures,
                "last_failure": account.last_failure,
            }
            for (pack, session), account in self._accounts.items()
        ]
        backend = default_backend(config, self.context.environ, {})
        return {"models": {"backend": backend, "calls_per_session": config.calls_per_session, "usage": usage}}

    async def _ask(self, asker: Asker, request: wire.AskModel) -> wire.Completion | wire.Failure:
        async def send(endpoint: Endpoint) -> wire.Completion:
            if len(request.prompt) > PROMPT_LIMIT:
                raise CallFailed("rejected", f"the prompt is longer than {PROMPT_LIMIT:,} characters")
            if endpoint.name == "claude":
                readable = self._readable_project(asker) if request.agent else None
                return wire.Completion(await self._claude(endpoint, asker).ask(request, readable))
            ask = chat.ask_anthropic if endpoint.name == "anthropic" else chat.ask_openai
            return wire.Completion(await ask(endpoint, request, self.context.environ))

        return await self._spend(asker, request.service, request.timeout, send)

    async def _classify(self, asker: Asker, request: wire.Classify) -> wire.Classified | wire.Failure:
        return await self._spend(
            asker,
            "jev",
            request.timeout,
            lambda endpoint: jev.ask_jev(endpoint, request, self.context.environ),
        )

    async def _is_ready(self, asker: Asker, request: wire.ModelIsReady) -> bool:
        try:
            self._admit(asker, request.service)
        except CallFailed as failure:
            if failure.kind == "budget":
                self._tell(asker, failure.kind, str(failure))
            return False
        return True

    async def _reject(self, asker: Asker, request: wire.RejectCompletion) -> None:
        self._record(asker, CallFailed("invalid", request.detail))

    async def _read_safety_rules(self, asker: Asker, request: wire.SafetyRules) -> str | None:
        if not await self._is_ready(asker, wire.ModelIsReady()):
            return None
        config = self.context.config.models
        try:
            endpoint = resolve("claude", config, self.context.environ, {})
            # The program's file changes with its version, and costs no process to check.
            version = stamp(endpoint.url)
            with trio.move_on_after(SAFETY_RULES_SECONDS):
                async with self._reading_rules:
                    if version not in self._safety_rules:
                        self._safety_rules = {version: await self._claude(endpoint, asker).safety_rules()}
        except CallFailed:
            return None
        return self._safety_rules.get(version)

    async def _spend(
        self, asker: Asker, service: str, timeout: float, send: Callable[[Endpoint], Awaitable[Answer]]
    ) -> Answer | wire.Failure:
        """Make one call, if the pack may, before its timeout and the event's deadline."""
        try:
            endpoint = self._admit(asker, service)
            account = self._account(asker)
            account.calls[service] += 1
            seconds = max(0, min(timeout, asker.call.deadline - REPLY_SECONDS - trio.current_time()))
            with trio.move_on_after(seconds):
                async with account.slots:
                    return await send(endpoint)
            raise CallFailed("timeout", f"{endpoint.name} did not answer within {seconds:.1f} seconds")
        except CallFailed as failure:
            return self._record(asker, failure)

    def _admit(self, asker: Asker, service: str) -> Endpoint:
        config, call = self.context.config.models, asker.call
        if asker.pack.kind == "builtin" and not config.builtin_rules:
            raise CallFailed("off", "builtin rules make no model calls: `builtin_rules` is false")
        if call.dry_run and not call.allow_models:
            raise CallFailed("off", "a dry run makes no model calls")
        endpoint = resolve(service, config, self.context.environ, call.env)
        account = self._accounts.get((asker.pack.id, call.session.id))
        if (account.calls[service] if account else 0) >= config.calls_per_session:
            raise CallFailed("budget", f"it has made all of this session's {config.calls_per_session} calls")
        return endpoint

    def _account(self, asker: Asker) -> Account:
        key = asker.pack.id, asker.call.session.id
        account = self._accounts.pop(key) if key in self._accounts else Account()
        self._accounts[key] = account
        if len(self._accounts) > ACCOUNTS_KEPT:
            del self._accounts[next(iter(self._accounts))]
        return account

    def _record(self, asker: Asker, failure: CallFailed) -> wire.Failure:
        detail = printable(shorten(self._without_keys(str(failure), asker), DETAIL_LENGTH))
        if failure.kind != "off":
            account = self._account(asker)
            account.failures += 1
            account.last_failure = f"{failure.kind}: {detail}"
            # The user never asked for a builtin's model rules, so a back end that is not set up is no news.
            if asker.pack.kind == "builtin" and failure.kind == "no_key":
                return wire.Failure(failure.kind, detail)
            self._tell(asker, failure.kind, detail)
            if account.failures <= FAILURES_LOGGED:
                text = f"a model call failed ({account.last_failure})"
                log.warning("%s: %s", asker.pack.id, text)
                journal.record_call(
                    self.context.store, asker.call, [journal.Entry(asker.pack.id, "", "error", text)]
                )
        return wire.Failure(failure.kind, detail)

    def _tell(self, asker: Asker, kind: wire.FailureKind, detail: str) -> None:
        remedy = "Raise `calls_per_session` under" if kind == "budget" else "Run `capthook doctor`, or check"
        asker.call.session.tell_once(
            f"capthook: {asker.pack.id} got no answer from a model: {detail}.\n"
            f"The rule that asked gives no verdict. {remedy} [models] in {self.context.paths.config}.",
            key=f"model {kind} {asker.pack.id}",
        )

    def _without_keys(self, text: str, asker: Asker) -> str:
        """Services quote a key that they reject, and this text goes to the worker."""
        configured = self.context.config.models.key_variable
        for env in (self.context.environ, asker.call.env):
            for name, value in env.items():
                if (name in (configured, *KEY_VARIABLES) or name.endswith("_API_KEY")) and value.strip():
                    text = text.replace(value.strip(), "[key]")
        return redact(text[: 10 * DETAIL_LENGTH])

    def _claude(self, endpoint: Endpoint, asker: Asker) -> Claude:
        lent = {name: asker.call.env[name] for name in KEY_VARIABLES if asker.call.env.get(name)}
        return Claude(endpoint, self.context.paths, {**self.context.environ, **lent})

    def _readable_project(self, asker: Asker) -> Path | None:
        """The project, if the pack may read all of it."""
        project = asker.call.session.project.resolve()
        policy = policy_for(asker.pack, project, self.context.paths)
        overlaps = any(Path(h).is_relative_to(project) or project.is_relative_to(h) for h in policy.hidden)
        return project if str(project) in policy.read and not overlaps else None
