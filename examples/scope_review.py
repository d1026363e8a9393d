"""Have a model compare the diff with what the user asked for."""

from captain_hook import Allow, Block, EditedSource, Event, Headless, Input, T, UserMessages, llm_gate

ASKED = T.user("Fix the typo in the greeting")
EDIT = T.tool_turn("Edit", file_path="app.py", old_string="Helo", new_string="Hello")

llm_gate(
    "Does the diff change behaviour that the user did not ask about? Block only for a clear case.",
    message="Undo what was not asked for, or explain it to the user: {reasoning}",
    events=Event.Stop,
    # These cost nothing, and spare most stops the model call.
    only_if=[EditedSource()],
    skip_if=[Headless()],
    contexts=[UserMessages()],
    diff=True,
    transcript=False,
    agent=False,
    tests={
        Input(transcript=[ASKED, *EDIT], llm={"reasoning": "it renames a route"}): Block("renames a route"),
        Input(transcript=[ASKED, *EDIT], llm={"block": False}): Allow(),
        Input(transcript=[ASKED]): Allow(),
    },
)
