package store

import (
	"context"
	"os/user"
	"time"

	"github.com/jackc/pgx/v5"
)

// Act is a write that a person or a token asked for.
type Act struct {
	Actor string `json:"actor"`
	// Action is a short verb phrase, such as "merge groups".
	Action string `json:"action"`
	// Subject says what was changed.
	Subject string `json:"subject"`
}

// Operator is the actor for the person who started this process.
func Operator() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "operator"
}

// AuditEntry is an act as the audit log holds it.
type AuditEntry struct {
	ID int64     `json:"id"`
	At time.Time `json:"at"`
	Act
}

// Audit records an act in the transaction that carries it out.
func Audit(ctx context.Context, tx pgx.Tx, act Act) error {
	_, err := tx.Exec(ctx, `INSERT INTO audit_log (actor, action, subject) VALUES ($1, $2, $3)`, act.Actor, act.Action, act.Subject)
	return err
}

// write runs change in a transaction that also records the act. change may
// complete the act's subject with an id that it made.
func (s *Store) write(ctx context.Context, act *Act, change func(pgx.Tx) error) error {
	return notFound(pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return Audit(ctx, tx, *act)
	}))
}

// AuditLog returns up to limit entries, newest first, from below the id before, or from the newest if that is 0.
func (s *Store) AuditLog(ctx context.Context, before int64, limit int) ([]AuditEntry, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id, at, actor, action, subject FROM audit_log
		WHERE $1::bigint = 0 OR id < $1 ORDER BY id DESC LIMIT $2`, before, limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[AuditEntry])
}
