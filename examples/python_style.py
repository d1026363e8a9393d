"""House rules for Python, checked on the lines that an edit changes."""

# ruff: noqa: RUF012
from captain_hook import Allow, Input, Warn
from captain_hook.style import StyleRule, styleguide
from captain_hook.style import matchers as m


class RequestTimeout(StyleRule):
    """Pass timeout=, or a silent server hangs the program: {violations}"""

    match = (m.calls("requests.get") | m.calls("requests.post")) & ~m.kwarg("timeout")
    label = "request"
    tests = {
        Input(file="client.py", content="requests.get(url)"): Warn("timeout="),
        Input(file="client.py", content="requests.get(url, timeout=10)"): Allow(),
    }


class ImportAtTheTop(StyleRule):
    """Move this to the top of the file: {violations}"""

    match = m.imports & m.under(m.func)
    label = "import"
    tests = {
        Input(file="client.py", content="def f():\n    import json"): Warn("line 2"),
        Input(file="client.py", content="import json"): Allow(),
    }


styleguide(RequestTimeout, ImportAtTheTop)
