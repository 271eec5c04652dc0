-- +goose Up

-- How a bug stood until an edit or a correction changed it, for the links of a past shift.
CREATE TABLE former_bugs (
    bug_id   bigint NOT NULL REFERENCES bugs ON DELETE CASCADE,
    until    timestamptz NOT NULL,
    public   boolean NOT NULL,
    fix      jsonb NOT NULL,
    showings bytea,
    PRIMARY KEY (bug_id, public, until)
);
