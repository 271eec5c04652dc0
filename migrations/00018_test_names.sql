-- +goose Up

-- The search box looks every text up as a test's name. Names can be too long for a B-tree, and a hash takes far less room.
CREATE INDEX tests_name ON tests USING hash (name);
