-- +goose Up

-- A server counts all of this again from the segments.
DROP TABLE bug_totals;
DELETE FROM totals WHERE kind IN ('bugs', 'bug states');

-- What the days before some Mondays held on each bug, so that counting can go on from the last one that no
-- change has reached. The row of totals named "bugs" says which are current.
CREATE TABLE bug_totals (
    bug_id bigint NOT NULL REFERENCES bugs ON DELETE CASCADE,
    public boolean NOT NULL,
    until  integer NOT NULL,
    stamp  bigint NOT NULL, -- a hash of the bug's match and fix
    days   bigint NOT NULL, -- a hash of the days and corrections that were counted
    body   bytea NOT NULL,
    PRIMARY KEY (bug_id, public, until)
);
ALTER TABLE bug_totals ALTER body SET STORAGE EXTERNAL;

-- The causes that each bug had in an older week, for the shift of a past moment.
CREATE TABLE bug_weeks (
    week   integer NOT NULL, -- its Monday
    public boolean NOT NULL,
    bug_id bigint NOT NULL REFERENCES bugs ON DELETE CASCADE,
    stamp  bigint NOT NULL,
    body   bytea NOT NULL,
    PRIMARY KEY (week, public, bug_id)
);
CREATE INDEX bug_weeks_bug ON bug_weeks (bug_id);
