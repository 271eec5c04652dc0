package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history"
)

const correctionColumns = `id, at, actor, note, change, undone_at, undone_by`

func scanCorrection(row pgx.CollectableRow) (history.Correction, error) {
	var c history.Correction
	err := row.Scan(&c.ID, &c.At, &c.Actor, &c.Note, &c.Change, &c.UndoneAt, &c.UndoneBy)
	return c, err
}

// AddCorrections stores changes as one act, all or none.
func (s *Store) AddCorrections(ctx context.Context, act Act, note string, changes []history.Change) (added []history.Correction, err error) {
	err = s.write(ctx, &act, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `INSERT INTO corrections (actor, note, change) SELECT $1, $2, unnest($3::jsonb[])
			RETURNING `+correctionColumns, act.Actor, note, changes)
		if added, err = pgx.CollectRows(rows, scanCorrection); err != nil {
			return err
		}
		return publishCuration(ctx, tx)
	})
	return added, err
}

// UndoCorrection takes a correction out of force and keeps its record. Undoing twice changes nothing.
func (s *Store) UndoCorrection(ctx context.Context, actor string, id int64) (undone history.Correction, err error) {
	err = s.write(ctx, &Act{Actor: actor, Action: "undo correction", Subject: fmt.Sprint("correction ", id)}, func(tx pgx.Tx) (err error) {
		rows, _ := tx.Query(ctx, `UPDATE corrections
			SET undone_by = CASE WHEN undone_at IS NULL THEN $2 ELSE undone_by END, undone_at = coalesce(undone_at, now())
			WHERE id = $1 RETURNING `+correctionColumns, id, actor)
		if undone, err = pgx.CollectOneRow(rows, scanCorrection); err != nil {
			return err
		}
		return publishCuration(ctx, tx)
	})
	return undone, err
}

// Corrections returns every correction, undone ones too, newest first.
func (s *Store) Corrections(ctx context.Context) ([]history.Correction, error) {
	rows, _ := s.pool.Query(ctx, `SELECT `+correctionColumns+` FROM corrections ORDER BY id DESC`)
	return pgx.CollectRows(rows, scanCorrection)
}

func publishCuration(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `UPDATE revisions SET curation = curation + 1`)
	return err
}

func loadCuration(ctx context.Context, tx pgx.Tx) (curation history.Curation, err error) {
	rows, _ := tx.Query(ctx, `SELECT `+correctionColumns+` FROM corrections WHERE undone_at IS NULL ORDER BY id`)
	if curation.Corrections, err = pgx.CollectRows(rows, scanCorrection); err != nil {
		return curation, err
	}
	rows, _ = tx.Query(ctx, `SELECT id, alias_of FROM groups WHERE alias_of IS NOT NULL ORDER BY id`)
	curation.Respelled, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (history.Merge, error) {
		var merge history.Merge
		err := row.Scan((*int64)(&merge.Group), (*int64)(&merge.Into))
		return merge, err
	})
	return curation, err
}
