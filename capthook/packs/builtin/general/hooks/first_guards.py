from captain_hook import Allow, Block, Event, Input, Or, Runs, hook

hook(
    Event.PreToolUse,
    "This can end processes or sessions that are not yours. Stop one process by its pid instead.",
    block=True,
    id="kill",
    only_if=[Or(*(Runs(name) for name in ("pkill", "killall", "shutdown", "reboot")))],
    tests={Input(command="sudo pkill node"): Block(), Input(command="echo pkill"): Allow()},
)
