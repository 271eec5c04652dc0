package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pipeline is a view of a transaction that saves round trips, which cost more than most
// statements do. Exec only queues, and QueryRow takes the queue along. Any other method
// goes ahead of the queue, so flush before one that depends on it.
type pipeline struct {
	pgx.Tx
	queued pgx.Batch
}

// Exec returns an empty tag. The statement's error comes from whatever sends it.
func (p *pipeline) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	p.queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

// QueryRow sends nothing until its row is scanned.
func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return rowFunc(func(into ...any) error {
		p.queue(sql, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
		return p.flush(ctx)
	})
}

// queue keeps the arguments, which must not change until they are sent.
func (p *pipeline) queue(sql string, args ...any) *pgx.QueuedQuery {
	return p.queued.Queue(sql, args...)
}

func (p *pipeline) flush(ctx context.Context) error {
	batch := p.queued
	if p.queued = (pgx.Batch{}); batch.Len() == 0 {
		return nil
	}
	return p.SendBatch(ctx, &batch).Close()
}

type rowFunc func(into ...any) error

func (f rowFunc) Scan(into ...any) error { return f(into...) }
