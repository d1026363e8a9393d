"""Write transcripts as Claude Code does. A list among the lines is a call and its result."""

import json


def flattened(lines):
    return [each for line in lines for each in (line if isinstance(line, list) else [line])]


def jsonl(*lines):
    return "".join(json.dumps(line) + "\n" for line in flattened(lines))


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(jsonl(*lines))
