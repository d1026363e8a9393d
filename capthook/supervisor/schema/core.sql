-- Times are seconds since the epoch.

-- One row for each thing that a rule said, and for each failure.
-- verdict: block, ask, rewrite, allow, warn, error, fault, lifted (a block that the user lifted);
-- signal and refusal come from the monitor.
-- carried: the reply held it, so it was neither outranked nor lost.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    session TEXT NOT NULL,
    project TEXT NOT NULL,
    event TEXT NOT NULL,
    tool TEXT,
    subject TEXT,
    pack TEXT NOT NULL,
    rule TEXT NOT NULL,
    verdict TEXT NOT NULL,
    carried INTEGER NOT NULL,
    message TEXT,
    milliseconds REAL NOT NULL
);
CREATE INDEX decisions_by_time ON decisions (at);

-- How often each rule ran and for how long, quiet runs included.
CREATE TABLE rule_runs (
    project TEXT NOT NULL,
    pack TEXT NOT NULL,
    rule TEXT NOT NULL,
    runs INTEGER NOT NULL,
    microseconds INTEGER NOT NULL,
    slowest INTEGER NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (project, pack, rule)
);

CREATE TABLE sessions (id TEXT PRIMARY KEY, began REAL NOT NULL, last_at REAL NOT NULL);

CREATE TABLE fires (
    session TEXT NOT NULL,
    pack TEXT NOT NULL,
    rule TEXT NOT NULL,
    agent TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (session, pack, rule, agent)
);

-- owner: the pack's id; for local hooks, "local:" and the project.
-- place: the session's id, the project, or "" for the global scope.
CREATE TABLE state (
    owner TEXT NOT NULL,
    scope TEXT NOT NULL,
    place TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (owner, scope, place, key)
);

-- Capabilities that packs tried to use without holding them. value is "" for a bare capability.
CREATE TABLE refusals (
    pack TEXT NOT NULL,
    project TEXT NOT NULL,
    capability TEXT NOT NULL,
    value TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (pack, project, capability, value)
);
