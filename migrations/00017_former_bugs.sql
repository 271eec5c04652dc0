-- +goose Up

-- How a bug stood until an edit or a correction changed it, for the links of a past shift.
CREATE TABLE former_bugs (
    bug_id bigint NOT NULL REFERENCES bugs ON DELETE CASCADE,
    public boolean NOT NULL,
    until  timestamptz NOT NULL,
    body   bytea NOT NULL,
    PRIMARY KEY (bug_id, public, until)
);
