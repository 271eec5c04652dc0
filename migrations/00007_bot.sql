-- +goose Up

-- The bot's queue and its memory: one row for each pull request or issue.
CREATE TABLE github_threads (
    repo       text NOT NULL, -- in lower case, as GitHub ignores case
    number     integer NOT NULL,
    kind       text NOT NULL,
    active_at  timestamptz NOT NULL DEFAULT now(), -- the last run or webhook
    due_at     timestamptz DEFAULT now(),          -- null while there is nothing to do
    held_until timestamptz NOT NULL DEFAULT '-infinity', -- a worker's lease, or the wait after an error
    attempts   integer NOT NULL DEFAULT 0,
    problem    text NOT NULL DEFAULT '',
    commented  boolean NOT NULL DEFAULT false, -- set before a comment is posted, so it may not exist
    comment_id bigint NOT NULL DEFAULT 0,
    content    text NOT NULL DEFAULT '',       -- a hash of what the comment says
    closed_at  timestamptz,                    -- the issue's last closing that its bug has followed
    PRIMARY KEY (repo, number, kind)
);
CREATE INDEX github_threads_due ON github_threads (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX github_threads_problems ON github_threads (repo) WHERE problem <> '';
