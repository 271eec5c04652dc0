-- +goose Up

-- The tests that a day's stored runs use, so that finding a name's users reads no other day's runs.
-- They hold only while tests_revision equals revision. The program builds any other day anew.
ALTER TABLE segments
    ADD tests          bytea,
    ADD tests_revision bigint NOT NULL DEFAULT -1;

ALTER TABLE runs DROP written;
DROP SEQUENCE run_writes;

-- Every run that is stored is looked for here first.
CREATE INDEX deleted_runs_path ON deleted_runs (path);
CREATE INDEX deleted_runs_build ON deleted_runs (build_id);
