-- +goose Up

-- No run of the day has a test with a higher id, so that renaming a newer test leaves the day's totals alone.
ALTER TABLE segments ADD last_test bigint NOT NULL DEFAULT 0;
UPDATE segments SET last_test = (SELECT coalesce(max(id), 0) FROM tests);
