"""Imported once by the forkserver, so that workers start quickly and share this memory."""

import gc

import captain_hook
from capthook.sandbox import confine, worker  # noqa: F401

confine.preload()
# The library loads its parts on first use.
for name in captain_hook.__all__:
    getattr(captain_hook, name, None)
# Otherwise the collector would write to every shared page in each worker.
gc.freeze()
