-- +goose Up

-- The last change to one of a day's runs that was not retention, which leaves what was counted from them as it is.
ALTER TABLE segments ADD counts_revision bigint NOT NULL DEFAULT 0;
UPDATE segments SET counts_revision = revision;

-- What one older week holds of each group, each test and each value of a filter. A week's rows
-- are replaced together, and any week's can be deleted.
CREATE TABLE week_totals (
    week    integer NOT NULL, -- its Monday
    public  boolean NOT NULL,
    kind    smallint NOT NULL, -- 0 for the row that says what the others were worked out from
    subject bigint NOT NULL,
    body    bytea NOT NULL,
    PRIMARY KEY (week, public, kind, subject)
);

-- What the weeks before the live window held on each bug. The row of totals named "bugs" says which are current.
CREATE TABLE bug_totals (
    bug_id bigint NOT NULL REFERENCES bugs ON DELETE CASCADE,
    public boolean NOT NULL,
    stamp  bigint NOT NULL, -- a hash of the bug's match and fix, and of the last week that was counted
    body   bytea NOT NULL,
    PRIMARY KEY (bug_id, public)
);
ALTER TABLE bug_totals ALTER body SET STORAGE EXTERNAL;

DELETE FROM totals WHERE kind = 'overview';
