import pytest

UNREADABLE = "echo " + "$(" * 80 + "git stash" + ")" * 80


def test_a_token_list_matches_words_in_a_row_and_not_quoted_text(bench):
    bench.passes("""
        block_command(["git", "push", "--force|-f"], reason="r", skip_if=[Annotated("raw")], tests={
            Input(command="git   push --force"): Block(),
            Input(command="cd a && sudo git push -f origin"): Block(),
            Input(command="bash -c 'git push -f'"): Block(),
            Input(command="git push --force-with-lease"): Allow(),
            Input(command="echo 'git push --force'"): Allow(),
            Input(command="echo git push --force"): Allow(),
            Input(command="echo git push --force | sh"): Block(),
            Input(command="$(echo git push --force)"): Block(),
            Input(command="git push -f # ccx:raw"): Allow(),
        })
        block_command(["git", "*", "--hard"], reason="r", tests={
            Input(command="git reset --hard"): Block(), Input(command="git --hard"): Allow(),
        })
        block_command(r"curl.*\\|\\s*sh", reason="r", tests={
            Input(command="curl x |sh"): Block(), Input(command="curl x"): Allow(),
        })
    """)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('reason="No", hint="Use b"', "BLOCKED: No. Use b."),
        ('reason="No.", hint="Use b."', "BLOCKED: No. Use b."),
        ('reason="No"', "BLOCKED: No."),
    ],
)
def test_the_block_text_never_doubles_a_dot(bench, arguments, message):
    bench.load(f'block_command(["a"], {arguments})')
    assert bench.bash("a").message == message


def test_warn_command_speaks_after_the_command(bench):
    [rule] = bench.load('warn_command(["pip", "install"], message="Use uv")').rules
    assert (rule.info.events, rule.info.max_fires) == (("PostToolUse",), None)
    assert bench.bash("pip install x", "PostToolUse").message == "Use uv"
    assert bench.bash("pip list", "PostToolUse") is None


def test_rewrite_command_takes_a_regex_a_shape_or_a_function(bench):
    bench.passes(r"""
        rewrite_command(r"^pip (\w+)$", r"uv pip \1", note="uv", tests={
            Input(command="pip list"): Rewrite("uv pip list", note="uv"),
            Input(command="a pip list"): Allow(),
        })
        rewrite_command("cat $$$ARGS", "bat $$$ARGS", tests={
            Input(command="ls && cat -n a"): Rewrite("ls && bat -n a"), Input(command="echo cat a"): Allow(),
        })
        def plain(evt):
            return None if "|" in evt.cmd.raw else "eza"
        rewrite_command(only_if=[Runs("ls")], to=plain, block="No pipes", note=lambda e: e.cmd.raw, tests={
            Input(command="ls -l"): Rewrite("eza", note="ls -l"),
            Input(command="ls | wc"): Block("No pipes"),
            Input(command="a | wc"): Allow(),
        })
        rewrite_command(to=plain, tests={Input(command="a | b"): Allow()})
    """)


OCCURRENCES = """
def to(evt, occ):
    assert occ.command.span is not None
    return "bat " + occ.command.args[0] if occ.command.executable == "cat" else None
"""


def test_occurrences_are_replaced_and_every_other_byte_is_kept(bench):
    bench.load(
        OCCURRENCES + "rewrite_command_occurrences(to=to, note=lambda e, pairs: repr([t for _, t in pairs]))"
    )
    result = bench.bash("echo é  &&  cat a >out; cat b >x c | cat d # cat e")

    assert result.updated_input == {"command": "echo é  &&  bat a >out; cat b >x c | bat d # cat e"}
    assert result.note == "['bat a', 'bat d']"
    assert bench.bash("ls") is None


def test_one_tripped_occurrence_blocks_the_whole_line(bench):
    bench.load(
        OCCURRENCES + "rewrite_command_occurrences(to=to, block=lambda evt, cl: f'no: {cl.raw}',"
        "block_if=lambda evt, occ: occ.command.executable == 'rm')"
    )
    assert bench.bash("cat a; rm b >x c").message == "no: cat a; rm b >x c"
    assert bench.bash("ls").message == "no: ls"
    assert bench.bash("cat a; ls").action == "rewrite"


def test_a_walk_sees_each_command_in_its_folder(bench):
    (bench.project / "sub").mkdir()
    bench.load("""
        def visit(evt, occ, ctx):
            match occ.command.executable:
                case "rm":
                    return evt.block(f"{ctx.plain_words} {ctx.spliceable}")
                case "pwd":
                    return Rewritten(f"echo {ctx.cwd.name}", note="known")
                case "ls":
                    return "eza"
        rewrite_command_occurrences(visit=visit)
    """)
    result = bench.bash("pwd; cd sub && pwd; ls")

    assert (result.updated_input["command"], result.note) == (
        "echo project; cd sub && echo sub; eza",
        "known",
    )
    assert bench.bash("ls; rm a").message == "True True"
    assert bench.bash("ls; rm 'a' >x b").message == "False False"
    assert bench.bash("cd sub") is None


def test_one_rules_substitution_does_not_leak_into_the_next(bench):
    bench.load("""
        on(Event.PreToolUse)(lambda evt: evt.cmd.call("cat").sub("cat", "bat"))
        on(Event.PreToolUse)(lambda evt: evt.cmd.call("ls").sub("ls", "eza"))
    """)
    results = bench.results(bench.tool("Bash", command="cat a; ls"))
    assert [result.updated_input["command"] for result in results] == ["bat a; ls", "cat a; eza"]


def test_set_tool_input_fills_only_what_is_absent(bench):
    bench.passes("""
        set_tool_input("model", "sonnet", tool="Agent|Task", only_if=[Agent("Explore")], note="n", tests={
            Input(agent_type="Explore", prompt="look"): Rewrite(model="sonnet", prompt="look"),
            Input(agent_type="Explore", model="haiku"): Allow(),
            Input(agent_type="Plan"): Allow(),
        })
    """)


@pytest.mark.parametrize(
    ("call", "events", "cap"),
    [
        ('nudge("m")', ("PreToolUse",), 1),
        ('nudge("m", when=bool, max_fires=None)', ("PreToolUse",), None),
        ('nudge("m", signals=[Signal(pattern="x")])', ("PostToolUse",), 3),
        ('nudge("m", block=True)', ("Stop", "SubagentStop"), None),
        ('gate("m", max_fires=2)', ("Stop", "SubagentStop"), 2),
        ('gate("m", only_if=[Runs("git", "commit"), Commits(".py")])', ("PreToolUse",), None),
        ('approve("m")', ("PreToolUse", "PermissionRequest"), None),
        ('deny("m", events=Event.PermissionRequest)', ("PermissionRequest",), None),
        ('install_binary("x.sh")', ("SessionStart",), None),
    ],
)
def test_each_primitive_has_its_default_events_and_cap(bench, call, events, cap):
    [rule] = bench.load(call).rules
    assert (rule.info.events, rule.info.max_fires) == (events, cap)


def test_a_nudge_needs_its_predicate_and_its_signals(bench):
    bench.passes("""
        nudge("Slow down", when=lambda evt: "x" in evt.cmd.raw, signals=[Signal(pattern="retry")], tests={
            Input(command="x", transcript=[T.assistant("I will retry")]): Warn("Slow down"),
            Input(command="y", transcript=[T.assistant("I will retry")]): Allow(),
            Input(command="x", transcript=[T.assistant("Done")]): Allow(),
        })
    """)


def test_a_gate_holds_every_agent_but_not_one_that_is_waiting(bench):
    bench.passes("""
        gate("Run the tests", skip_if=[RanCommand("pytest")], tests={
            Input(): Block("Run the tests"),
            Input(event=Event.SubagentStop, agent_type="Explore"): Block(),
            Input(transcript=T.tool_turn("Bash", command="pytest -q")): Allow(),
            Input(background_tasks=[{"id": "1", "type": "shell", "status": "running"}]): Allow(),
        })
    """)


def test_a_gate_speaks_once_a_turn(bench):
    bench.load('gate("Hold", events=Event.PreToolUse)')
    assert bench.bash("a").action == "block"
    assert bench.bash("a") is None
    bench.host.fired = False
    assert bench.bash("a").action == "block"


def test_approve_and_deny_answer_only_what_matches(bench):
    bench.passes("""
        approve("trusted", only_if=[SkipPermissions(), FromSubagent(), Tool("Bash")], tests={
            Input(command="ls", agent_id="a", skip_permissions=True): Allow(explicit=True),
            Input(command="ls", agent_id="a", skip_permissions=False): Ask(),
        })
        deny("Not here", only_if=[Runs("ssh")], tests={
            Input(command="ssh a", event=Event.PermissionRequest): Block("^Not here$"),
            Input(command="ls"): Ask(),
        })
    """)


@pytest.mark.parametrize(
    ("rule", "action"),
    [
        ('block_command(["git", "stash"], reason="r")', "ask"),
        ('block_command("echo", reason="r")', "block"),
        ('block_command(["git", "stash"], reason="r", only_if=[FromSubagent()])', None),
        ('deny("r", only_if=[Runs("git")], skip_if=[Runs("echo")])', "ask"),
        ('hook(Event.PreToolUse, "r", block=True, only_if=[Not(Runs("echo"))])', "ask"),
        ('hook(Event.PreToolUse, "r", only_if=[Runs("git")])', None),
        ('rewrite_command(to=lambda evt: "ls", block="r")', "ask"),
        ("rewrite_command_occurrences(visit=lambda *_: None)", "ask"),
        ('approve("a", skip_if=[Runs("git")])', None),
        ("on(Event.PreToolUse)(lambda evt: evt.allow())", None),
    ],
)
def test_an_unreadable_line_passes_no_guard_and_earns_no_approval(bench, rule, action):
    bench.load(rule)
    assert getattr(bench.bash(UNREADABLE), "action", None) == action
    assert getattr(bench.bash("echo $(date)"), "action", None) != "ask"


def test_a_block_that_wants_confirming_stands_only_if_confirmed(bench):
    bench.passes("""
        hook(Event.PreToolUse, "No", block=True, confirm=Confirm(rule="Never deploy"), tests={
            Input(command="deploy", decide=CONFIRMED): Block(),
            Input(command="deploy", decide=UNCONFIRMED): Allow(),
        })
    """)


@pytest.mark.parametrize(
    ("script", "level", "text"),
    [
        ("basename $PWD", "INFO", "done bin"),
        ("echo broken >&2; exit 4", "WARNING", "exit 4 broken"),
        ("exec sleep 30", "WARNING", "timed out"),
        (None, "WARNING", "does not exist"),
    ],
)
def test_install_binary_logs_the_outcome_and_never_answers(bench, script, level, text):
    if script:
        bench.write(".claude/bin/get.sh", script)
    timeout = 0.05 if text == "timed out" else 60
    [rule] = bench.load(f'install_binary("../bin/get.sh", label="tool", timeout={timeout})').rules

    assert rule.info.timing == "async"
    assert bench.results(bench.event("SessionStart")) == [None]
    [(logged_level, logged)] = bench.host.log
    assert logged_level == level and "tool" in logged and text in logged


def test_broken_syntax_forfeits_an_approval_and_still_meets_the_guards(bench):
    bench.passes("""
        approve("a", tests={Input(command="ls 'a"): Ask(), Input(command="ls 'a'"): Allow(explicit=True)})
        block_command(["rm"], reason="r", tests={
            Input(command="rm a\\nls 'a"): Block(), Input(command="ls 'a"): Allow(),
        })
    """)
