"""Notice when the agent's own words show that it is guessing."""

import re

from captain_hook import Allow, Input, Signal, Signals, T, Warn, nudge

GUESSING = Signals(
    [
        Signal(pattern=r"\bstill (fails|failing|broken)\b", flags=re.IGNORECASE),
        Signal(pattern=r"\btry (something else|another approach|a different)\b", flags=re.IGNORECASE),
        Signal(pattern=r"\b(maybe|perhaps) (it|this|the)\b", flags=re.IGNORECASE),
    ],
    threshold=2,
    scope="window",
    vetoes=[Signal(pattern=r"\broot cause\b", flags=re.IGNORECASE)],
)

nudge(
    "Stop and reproduce the failure in the smallest case before you change anything more.",
    signals=GUESSING,
    tests={
        Input(transcript=[T.assistant("It still fails."), T.assistant("Maybe the cache is stale.")]): Warn(),
        Input(transcript=[T.assistant("It still fails.")]): Allow(),
        Input(transcript=[T.assistant("It still fails. Maybe the root cause is the lock.")]): Allow(),
    },
)
