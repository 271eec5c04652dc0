-- +goose Up

-- The last change to one of a day's runs that was not retention, which leaves what was counted from them as it is.
ALTER TABLE segments ADD counts_revision bigint NOT NULL DEFAULT 0;
UPDATE segments SET counts_revision = revision;
