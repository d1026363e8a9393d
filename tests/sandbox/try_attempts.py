"""Run every attempt in this process: as another user if asked, and under a policy if one is given."""

import encodings.idna  # noqa: F401 (another user may be unable to import it later)
import json
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import msgspec

from capthook.sandbox import confine

order = json.load(sys.stdin)
run_all = runpy.run_path(str(Path(__file__).with_name("attempts.py")))["run_all"]
confine.preload()
if uid := order["become"]:
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
sandbox = order["policy"] and confine.confine(msgspec.convert(order["policy"], confine.Policy))
print(json.dumps([sandbox, run_all(SimpleNamespace(**order["canaries"]))]))
