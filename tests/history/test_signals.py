import re

import pytest

from captain_hook import Signal, Signals, T
from captain_hook.signals import find_signals, resolve_signals
from tests.history.support import event

RETRY = Signal(pattern="retry", flags=re.IGNORECASE, weight=2)
FLAKY = Signal(pattern="flaky")
SPLIT = [T.assistant("I will RETRY."), T.assistant("It is flaky.")]
KEEPS_STATE = {"seen": {}}


def found(signals, lines, **payload):
    with event(lines, **payload) as evt:
        hit = find_signals(evt, resolve_signals(signals), "rule")
    return hit.texts if hit else []


def test_a_plain_list_fires_on_any_match():
    assert found([FLAKY], SPLIT) == ["It is flaky."]
    assert found([FLAKY], [T.assistant("It is FLAKY.")]) == []


def test_one_text_must_reach_the_threshold_unless_the_window_pools_them():
    assert found(Signals([RETRY, FLAKY], 3), SPLIT) == []
    assert found(Signals([RETRY, FLAKY], 3), [T.assistant("flaky: retry")]) == ["flaky: retry"]
    assert found(Signals([RETRY, FLAKY], 3, scope="window"), SPLIT) == ["I will RETRY.", "It is flaky."]


def test_a_signal_counts_once_however_often_it_matches():
    lines = [T.assistant("flaky, flaky"), T.assistant("so flaky")]
    assert found(Signals([FLAKY], 2, scope="window"), lines) == []


def test_the_agents_prose_is_scored_and_the_users_only_on_request():
    lines = [
        T.user("flaky prompt"),
        T.assistant(T.thinking("flaky thought"), T.tool("ExitPlanMode", plan="flaky plan")),
        T.assistant(T.tool("TodoWrite", todos=[{"content": "flaky item"}])),
        *T.tool_turn("Bash", command="echo flaky", result="flaky output"),
        T.user("flaky hook feedback", isMeta=True),
    ]
    assert found([FLAKY], lines) == ["flaky thought", "flaky plan", "flaky item"]
    assert found(Signals([FLAKY], 1, origin="any", thinking=False), lines) == [
        "flaky prompt",
        "flaky plan",
        "flaky item",
    ]


def test_the_submitted_prompt_is_scored_only_for_any_origin():
    submit = {"name": "UserPromptSubmit", "prompt": "flaky again"}
    assert found(Signals([FLAKY], 1, origin="any"), [T.user("flaky again")], **submit) == ["flaky again"]
    assert found(Signals([FLAKY], 1, 0, origin="any"), SPLIT, **submit) == ["flaky again"]
    assert found([FLAKY], [], **submit) == []


def test_the_window_counts_messages_or_covers_the_turn():
    lines = [T.user("Go"), T.assistant("flaky"), *(line for _ in range(8) for line in T.tool_turn("Grep"))]
    assert [bool(found(Signals([FLAKY], 1, window), lines)) for window in (15, 16, 17, "turn")] == [
        0,
        0,
        1,
        1,
    ]
    assert found(Signals([FLAKY], 1, "turn"), [*lines, T.user("Next")]) == []


def test_a_text_fires_a_rule_once_and_still_vetoes_afterwards():
    lines = [T.assistant("flaky, reported"), T.assistant("retry")]
    with event(lines, given=KEEPS_STATE) as evt:
        first, parallel = (find_signals(evt, Signals([FLAKY], 1), "rule") for _ in range(2))
        assert first.consume() and not parallel.consume()
        assert find_signals(evt, Signals([FLAKY], 1), "rule") is None
        assert find_signals(evt, Signals([FLAKY], 1), "another rule")
        assert find_signals(evt, Signals([RETRY], 1, vetoes=[Signal(pattern="reported")]), "rule") is None
        assert find_signals(evt, Signals([RETRY], 1, vetoes=[Signal(pattern="absent")]), "rule").texts == [
            "retry"
        ]


def test_repeating_a_nudge_does_not_fire_it_but_a_new_offence_does():
    echo = "Right, a flaky test needs its cause found."
    offence = f"{echo} The login suite looks flaky too, moving on."
    with event(
        [T.assistant("Just flaky."), T.assistant(echo), T.assistant(offence)], given=KEEPS_STATE
    ) as evt:
        assert find_signals(evt, Signals([Signal(pattern="Just")], 1), "rule").consume(
            "A flaky test needs its cause found"
        )
        assert find_signals(evt, Signals([FLAKY], 1), "rule").texts == [offence]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"patterns": [Signal(pattern="a", weight=-1)]}, "must be positive"),
        ({"vetoes": [RETRY]}, "no weight"),
        ({"scope": "turn"}, "scope is"),
        ({"window": "session"}, "window is"),
    ],
)
def test_a_meaningless_bundle_is_refused(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        Signals(**{"patterns": [FLAKY], "threshold": 1, **options})
