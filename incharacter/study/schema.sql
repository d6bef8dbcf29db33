-- Format 1. Times are seconds since 1970.
CREATE TABLE design (json TEXT NOT NULL);
CREATE TABLE personas (id INTEGER PRIMARY KEY, facts TEXT NOT NULL UNIQUE);
CREATE TABLE raters (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    worker TEXT,
    assignment TEXT,
    submit_to TEXT,
    joined REAL NOT NULL,
    passed_quiz INTEGER,
    code TEXT,  -- completion code, set when the rater has no tasks left
    UNIQUE (platform, worker)
);
CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    system TEXT NOT NULL,
    persona INTEGER NOT NULL REFERENCES personas
);
CREATE TABLE turns (
    chat INTEGER NOT NULL REFERENCES chats,
    number INTEGER NOT NULL,
    speaker TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (chat, number)
);
-- A chat that a rater was given, and their ratings of it.
CREATE TABLE tasks (
    rater INTEGER NOT NULL REFERENCES raters,
    number INTEGER NOT NULL,
    chat INTEGER NOT NULL REFERENCES chats,
    touched REAL NOT NULL,
    asked INTEGER NOT NULL,  -- the attention check's expected answer
    answered INTEGER,
    persona_score INTEGER,
    marks TEXT,  -- JSON: [consistent, contradicts] for each reply
    PRIMARY KEY (rater, number),
    UNIQUE (chat, rater)
);
CREATE VIEW excluded AS
    SELECT id AS rater, 'failed the quiz' AS reason FROM raters WHERE passed_quiz = 0
    UNION SELECT rater, 'failed an attention check' FROM tasks WHERE answered != asked;
PRAGMA user_version = 1;
