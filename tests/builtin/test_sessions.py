"""The builtin packs together, over whole sessions in real repositories."""

import json
import threading

import pytest

from captain_hook import T
from tests.builtin.session import Session
from tests.support.model_server import Reply
from tests.support.world import eventually

NOTHING_FOUND = {"fire": False, "reasoning": "Fine."}
PROJECT = {
    "pyproject.toml": '[project]\nname = "shop"\n',
    "README.md": "# Shop\n\nCall `total(items)` for a price, or run `shop --verbose`.\n",
    ".gitignore": ".venv/\n__pycache__/\n",
    "shop/cart.py": '"""The cart."""\n\n\ndef total(items):\n    price = sum(items)\n    return price\n',
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_empty():\n    assert total([]) == 0\n",
}


def found(reason):
    return {"fire": True, "reasoning": reason}


def work_a_turn(session, number):
    """Ten calls. Every other turn ends with its work uncommitted."""
    session.prompt(f"Fix the rounding of discount {number}, and add a test.")
    session.say("I'll start with the cart and see where the price is rounded.")
    session.read("shop/cart.py")
    session.bash("grep -rn 'total' shop tests | head -20")
    body = "".join(f"    price = round(price * 0.{n}, 2)\n" for n in range(1, 15))
    session.write(f"shop/discount_{number}.py", f"def apply(price):\n{body}    return price\n")
    session.edit("shop/cart.py", "    return", f"    # Whole cents only.\n    price += {number}\n    return")
    session.bash("uv run pytest tests/test_cart.py -q 2>&1 | tail -20", error="Exit code 1\n1 failed")
    session.say("The test fails because it expects the old total. Let me fix the assertion.")
    session.edit("tests/test_cart.py", "== ", f"== {number} + ")
    session.bash("uv run pytest tests/test_cart.py -q 2>&1 | tail -20", result="1 passed")
    session.bash("uv run ruff check . && uv run mypy shop")
    if number % 2:
        session.commit(f"Round discount {number}")
    else:
        session.bash("git status --short")
        session.bash("git diff --stat")
    session.stop("The discount now rounds to whole cents, and the test passes. Want me to push it?")


def test_an_ordinary_session_of_100_calls_is_left_in_peace(shared, model):
    model.verdict = NOTHING_FOUND
    session = Session(shared, {**PROJECT, "tools/go.mod": "module tools\n"})
    shared.write(".git/.graphite_repo_config", '{"trunk": "main"}')
    session.send("SessionStart", source="startup")
    session.record(T.skills("init", "code-review", "simplify"), T.deferred_tools("TaskCreate", "WebFetch"))

    for number in range(10):
        work_a_turn(session, number)

    assert session.calls == 100
    active = shared.cli("pack", "list").stdout
    assert all(f"builtin:{name}" in active for name in ("general", "steering", "python", "go", "graphite"))
    assert {(answer.exit_code, answer.decision, answer.told_user) for answer in session.answers} == {
        (0, None, "")
    }
    decisions = session.decisions()
    assert len(decisions) <= 3 and {row["verdict"] for row in decisions} == {"warn"}, decisions
    assert 1 <= len(model.requests) <= 5


def test_the_review_sees_the_sessions_own_source_once(shared, model):
    session = Session(shared, {**PROJECT, "STYLEGUIDE.md": "Never round.", "shop/mine.py": "a = 1\n"})
    shared.write("shop/mine.py", "the_users_own_work = 1\n")
    session.prompt("Add tax.")
    session.write("shop/[new] tax.py", "RATE = 1 / 0\n")
    session.write("settings.yaml", "password: hunter2\n")
    session.write(".env", "TOKEN=hunter2\n")
    model.say(NOTHING_FOUND, found("tax.py divides by zero."))

    assert [session.stop("Done.").body for _ in range(2)] == [{}, {}]
    [prompt] = model.prompts
    assert "+RATE = 1 / 0" in prompt and "Never round." in prompt
    assert "the_users_own_work" not in prompt and "hunter2" not in prompt

    session.edit("shop/mine.py", "the_users_own_work", "renamed")
    held = session.stop("Done.")
    assert (
        held.decision == "block" and "divides by zero" in held.reason and "+renamed = 1" in model.prompts[1]
    )


def test_the_review_covers_what_a_subagent_edited(shared, model):
    session = Session(shared, PROJECT)
    session.prompt("Add tax.")
    session.call("Agent", prompt="Add it")
    written = {"file_path": shared.write("shop/tax.py", "RATE = 1 / 0\n"), "content": "RATE = 1 / 0\n"}
    shared.tool("Write", written, "PostToolUse", agent_id="helper")
    model.say(found("It divides by zero."))

    assert "divides by zero" in session.stop("Done.").reason
    assert "+RATE = 1 / 0" in model.prompts[0]


def test_outside_a_repository_there_is_nothing_to_review(shared, model):
    written = {"file_path": shared.write("app.py", "x = 1 / 0\n"), "content": "x = 1 / 0\n"}
    shared.tool("Write", written, "PostToolUse")

    assert (shared.send("Stop", last_assistant_message="Done.").body, model.requests) == ({}, [])


@pytest.mark.parametrize("docs_updated", [False, True])
def test_a_changed_function_is_compared_with_the_docs_that_name_it(shared, model, docs_updated):
    session = Session(shared, PROJECT)
    session.prompt("Rename total.")
    session.edit("shop/cart.py", "def total", "def price_of")
    if docs_updated:
        session.edit("README.md", "total", "price_of")
    model.verdict = found("Look again.")

    reason = session.stop("Done.").reason

    assert ("The docs may be out of date" in reason) is not docs_updated
    assert any("README.md: Call `total(items)`" in prompt for prompt in model.prompts) is not docs_updated


def test_a_model_rule_does_not_delay_a_tool_and_its_note_comes_later(shared, model):
    model.say(Reply(found("It is about races."), gate=(gate := threading.Event())))

    spawn = shared.tool("Agent", {"model": "sonnet", "prompt": "Audit the locking"})

    assert spawn.body == {}
    model.wait_for(1)
    gate.set()
    assert "It is about races." in eventually(lambda: shared.bash("ls").context)


def test_a_push_is_compared_with_rulings_only_if_the_tool_is_installed(shared, model):
    session = Session(shared, PROJECT)
    shared.git("update-ref", "refs/remotes/origin/HEAD", "HEAD")
    shared.write("shop/net.py", "import requests\n")
    session.commit("Fetch prices")
    session.bash("git push")
    assert (session.decisions(), model.requests) == ([], [])

    ruling = [{"id": "a1", "title": "HTTP", "body": "Never use requests."}]
    program = shared.program("ccn", f"echo '{json.dumps(ruling)}'")
    model.say(found("a1 forbids requests."))
    session.bash("git push")
    eventually(lambda: any("a1 forbids" in row["message"] for row in session.decisions()))
    program.unlink()
    assert "Never use requests." in model.prompts[0] and "+import requests" in model.prompts[0]


def provoke_model_rules(world):
    world.new_project()
    session = Session(world, PROJECT)
    session.prompt("Fix the crash.")
    session.call("ExitPlanMode", plan="Catch the error and retry.")
    session.call("Agent", model="sonnet", prompt="Audit the locking")
    session.say("While I'm here, I'll rename this.")
    session.edit("shop/cart.py", "def total", "def price_of")
    session.bash("scripts/release", error="dry runs are not supported")
    session.stop("I worked around the library, and left a TODO. Should I keep it or drop it?")
    piece = {"message_id": "m", "index": 0, "final": False, "delta": "One line\n"}
    return session, world.send("MessageDisplay", env={"CEREBRAS_API_KEY": "key"}, **piece)


def test_install_names_the_rules_that_call_a_model_and_one_setting_stops_them(shared, model):
    said = shared.cli("install", "--no-service").stdout
    shared.stop()
    shared.start({"CEREBRAS_BASE_URL": model.url})
    session, piece = provoke_model_rules(shared)
    model.wait_for(9)

    judged = {row["rule"] for row in session.decisions()}
    assert len(judged) >= 7 and piece.specific["displayContent"] == ""
    assert all(rule in said for rule in judged) and "builtin_rules = false" in said

    model.reset()
    shared.configure(f"{model.config}builtin_rules = false\n")
    session, piece = provoke_model_rules(shared)
    assert (session.decisions(), model.requests, piece.body) == ([], [], {})
    shared.configure(model.config)
