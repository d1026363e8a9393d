"""Let the agent look at the production cluster, and change nothing in it."""

from captain_hook import (
    Allow,
    Block,
    CommandMatches,
    CommandSchema,
    Event,
    Input,
    Operand,
    Option,
    OptionIs,
    hook,
)

KUBECTL = CommandSchema(
    "kubectl",
    operands=[Operand("verb"), Operand("rest", "*")],
    options=[Option("context", ["--context"]), Option("namespace", ["-n", "--namespace"])],
)

hook(
    Event.PreToolUse,
    "Production changes go through the deploy pipeline. You may use get, describe, logs and top there.",
    block=True,
    only_if=[
        CommandMatches(
            KUBECTL,
            only_if=[OptionIs("context", ["prod", "production"])],
            skip_if=[OptionIs("verb", ["get", "describe", "logs", "top"])],
        )
    ],
    tests={
        Input(command="kubectl --context=prod delete pod api-0"): Block(),
        Input(command="C=prod; kubectl -n web scale deploy/api --replicas=0 --context $C"): Block(),
        Input(command="kubectl --context prod -n web get pods"): Allow(),
        Input(command="kubectl --context staging delete pod api-0"): Allow(),
    },
)
