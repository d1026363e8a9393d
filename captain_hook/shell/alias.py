"""Serve `cc_transcript.command`, where existing packs import the parsed-command types from."""

import sys
from types import ModuleType

from captain_hook import shell


def install_cc_transcript() -> None:
    package = sys.modules.setdefault("cc_transcript", ModuleType("cc_transcript"))
    vars(package).update({name: getattr(shell, name) for name in shell.__all__}, command=shell, __path__=[])
    sys.modules["cc_transcript.command"] = shell
