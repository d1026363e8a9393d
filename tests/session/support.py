import json

from captain_hook import T
from tests.history.support import append


def remember(world, *lines):
    """Add to the session's transcript."""
    append(world.transcript(), *lines)


def ran(world, command, output="", **options):
    remember(world, T.tool_turn("Bash", command=command, result=output, **options))


def rulings(world, *entries):
    """Put a `ccn` on the PATH that finds these rulings, whatever it is asked."""
    found = [
        {"id": f"r{at}", "updated_at": "2020-01-01T00:00:00Z", **entry} for at, entry in enumerate(entries)
    ]
    world.program("ccn", f"cat {world.write(world.root / 'rulings.json', json.dumps(found))}")


def tickets(world, *options):
    return json.loads(world.cli("ticket", "list", "--tree", world.session_id, "--json", *options).stdout)
