"""Remind the agent of its own task list before it stops."""

from captain_hook import Allow, Block, Event, Input, Waiting, on


@on(
    Event.Stop,
    skip_if=[Waiting()],
    max_fires=3,
    tests={
        Input(tasks=[{"id": "1", "subject": "Update the docs", "status": "pending"}]): Block("the docs"),
        Input(tasks=[{"id": "1", "subject": "Update the docs", "status": "completed"}]): Allow(),
    },
)
def open_tasks(evt):
    """Hold the agent while a task is open."""
    if evt.tasks.all_completed:
        return None
    subjects = "; ".join(task.subject for task in evt.tasks.open)
    return evt.block(f"These tasks are still open: {subjects}. Finish them, or say why you are leaving them.")
