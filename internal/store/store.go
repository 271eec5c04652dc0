// Package store is the only package that speaks SQL.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrNotFound is returned for an id that names nothing.
var ErrNotFound = errors.New("not found")

const (
	// minPoolSize leaves room for requests beside the workers. pgx would give a 2-core machine four.
	minPoolSize    = 12
	connectTimeout = 10 * time.Second
)

// Advisory lock keys.
const (
	lockMigrations = iota + 0x666c6f74
	lockTests
	lockPruning
)

// Store is a connection pool to a migrated database.
type Store struct {
	pool     *pgxpool.Pool
	timeline timeline
	tests    testIDs
	filters  filterCache
	// handedGroups is the handoff whose groups were read last.
	handedGroups atomic.Pointer[Handoff]
}

// Open connects to Postgres and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the database URL is not valid; write it as postgres://USER@HOST/NAME, with any password after USER and a colon: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, minPoolSize)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// A frozen machine must not hold the revisions row, and so every writer, for long.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '2min'`)
		return err
	}
	if err := refusePooler(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Store{pool: pool}
	if err := s.migrate(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return s, nil
}

// Close waits for queries in flight and closes the pool.
func (s *Store) Close() { s.pool.Close() }

// Pool exposes the pool to River, which shares it.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// notFound turns pgx's "no rows" into ErrNotFound.
func notFound(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// read runs several queries on one consistent view of the database.
func (s *Store) read(ctx context.Context, queries func(pgx.Tx) error) error {
	from := s.timeline.latest()
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		return queries(view{tx, from})
	})
}
