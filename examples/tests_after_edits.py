"""Hold the agent until the tests have passed on the code as it now stands."""

from captain_hook import Allow, Block, EditedSource, Input, T, gate

TEST_COMMANDS = [("pytest",), ("uv", "run", "pytest"), ("npm", "test"), ("go", "test"), ("cargo", "test")]
EDIT = T.tool_turn("Edit", file_path="app.py", old_string="1", new_string="2")
PASS = T.tool_turn("Bash", command="uv run pytest -q")
FAIL = T.tool_turn("Bash", command="uv run pytest -q", is_error=True)


def untested(evt):
    history = evt.ctx.t
    # If only subagents have edited, any run counts.
    since_last_edit = history.after(tool="Edit|MultiEdit|Write") if history.edited_files else history
    return not any(since_last_edit.has_command(*argv) for argv in TEST_COMMANDS)


gate(
    "The tests have not passed since your last edit. Run them, or tell the user why they cannot pass.",
    only_if=[EditedSource()],
    when=untested,
    tests={
        Input(transcript=[*EDIT, *PASS]): Allow(),
        Input(transcript=[*PASS, *EDIT]): Block(),
        Input(transcript=[*EDIT, *FAIL]): Block(),
        Input(transcript=T.tool_turn("Write", file_path="README.md", content="# App")): Allow(),
    },
)
