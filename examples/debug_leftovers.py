"""Point out debugging code as soon as it is written."""

from captain_hook import Allow, Input, Warn, lint

lint(
    pattern="breakpoint()",
    message="Remove this before you finish: {violations}",
    tests={
        Input(file="app.py", content="def f():\n    breakpoint()"): Warn("line 2"),
        Input(file="app.py", content="HINT = 'try breakpoint()'"): Allow(),
    },
)

lint(
    pattern="console.log($$$)",
    lang="ts",
    message="Use the logger, or remove this before you finish: {violations}",
    tests={
        Input(file="app.ts", content="console.log('here', user)"): Warn("console.log"),
        Input(file="app.test.ts", content="console.log('here')"): Allow(),
    },
)
