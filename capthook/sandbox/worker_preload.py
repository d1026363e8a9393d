"""Imported once by the forkserver, so that workers start quickly and share this memory."""

import compileall
import gc

from captain_hook import runtime
from capthook.packs.sites import BUILTIN_DIR
from capthook.sandbox import confine, worker  # noqa: F401

confine.preload()
runtime.preload()
# A confined worker cannot write bytecode.
compileall.compile_dir(BUILTIN_DIR, quiet=2)
# Otherwise the collector would write to every shared page in each worker.
gc.freeze()
