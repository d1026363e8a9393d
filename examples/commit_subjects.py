"""Ask for Conventional Commits subjects."""

import re
from itertools import pairwise

from captain_hook import Allow, Block, Event, Input, Runs, on

SUBJECT = re.compile(r"(feat|fix|docs|refactor|test|perf|build|ci|chore)(\(.+\))?!?: \S")
MESSAGE_OPTION = re.compile(r"-[a-z]*m|--message")


@on(
    Event.PreToolUse,
    only_if=[Runs("git", "commit")],
    tests={
        Input(command="git commit -am 'Fixed stuff'"): Block("Fixed stuff"),
        Input(command="git commit -m \"$(cat <<'EOF'\nwip\n\nMore.\nEOF\n)\""): Block("wip"),
        Input(command="git commit -m 'fix(auth): stop the login loop' -m 'Details.'"): Allow(),
        Input(command='git commit -m "$(cat message.txt)"'): Allow(),
        Input(command="git commit --amend --no-edit"): Allow(),
    },
)
def commit_subject(evt):
    """Refuse a commit whose subject names no type."""
    # The plan has the words as git will get them, so a message in a heredoc is read too.
    for run in evt.cmd.plan.named("git"):
        if (subject := subject_in(run)) and not SUBJECT.match(subject):
            return evt.block(f"Start the subject with a type, as in `fix: ...`. It is now: {subject}")
    return None


def subject_in(run):
    """None if this is no commit, or if only running the line would tell the message."""
    messages = [value.text for option, value in pairwise(run.args) if MESSAGE_OPTION.fullmatch(str(option))]
    return messages[0].partition("\n")[0] if "commit" in run.words and messages and messages[0] else None
