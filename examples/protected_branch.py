"""Have the user confirm a commit straight onto the main branch."""

from captain_hook import Allow, Ask, Event, Input, Runs, on

PROTECTED = ("main", "master")


@on(
    Event.PreToolUse,
    only_if=[Runs("git", "commit")],
    skip_if=[Runs("git", "switch"), Runs("git", "checkout")],
    tests={
        Input(command="git commit -m x", commands={"git branch": "main\n"}): Ask("main"),
        Input(command="git commit -m x", commands={"git branch": "fix-login\n"}): Allow(),
        Input(command="git switch -c fix && git commit -m x", commands={"git branch": "main\n"}): Allow(),
    },
)
def commit_on_main(evt):
    """Ask before a commit on a protected branch."""
    if evt.ctx.current_branch in PROTECTED:
        return evt.ask(f"This commits directly to {evt.ctx.current_branch}.")
    return None
