"""Turn npm commands into pnpm ones in a pnpm project. Needs `rewrite`."""

from captain_hook import Allow, Input, Rewrite, rewrite_command_occurrences

SAME_IN_BOTH = ("run", "test", "start", "outdated")


def with_pnpm(evt, occurrence):
    command = occurrence.command
    if command.executable != "npm" or command.env or not command.args:
        return None
    if command.args in (("ci",), ("install",)):
        return "pnpm install --frozen-lockfile" if command.args == ("ci",) else "pnpm install"
    # npm drops a `--` before a script's arguments, and pnpm passes it on.
    return f"p{command.raw}" if command.args[0] in SAME_IN_BOTH and "--" not in command.args else None


rewrite_command_occurrences(
    to=with_pnpm,
    note="This project uses pnpm, so the command was changed.",
    tests={
        Input(command="cd web && npm ci && npm run build >log"): Rewrite(
            "cd web && pnpm install --frozen-lockfile && pnpm run build >log"
        ),
        Input(command="npm view react version"): Allow(),
        Input(command="npm test -- --watch"): Allow(),
        Input(command="echo 'npm install'"): Allow(),
    },
)
