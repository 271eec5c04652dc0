package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Backup writes the whole database to out in pg_dump's custom format. The backup
// is of one moment, so servers and ingesters may keep running.
func (s *Server) Backup(ctx context.Context, out io.Writer) error {
	switch empty, err := s.empty(ctx); {
	case err != nil:
		return err
	case empty:
		return errors.New("the database is empty, so there is nothing to back up: check --data-dir or DATABASE_URL")
	}
	return s.runClient(ctx, nil, out, "pg_dump", "--format=custom")
}

// Restore loads a backup into an empty database, wholly or not at all.
func (s *Server) Restore(ctx context.Context, backup io.Reader) error {
	switch empty, err := s.empty(ctx); {
	case err != nil:
		return err
	case !empty:
		return errors.New("the database already has tables and was left untouched: restore into a new --data-dir, or a new database in DATABASE_URL, before starting Flotsam on it")
	}
	// Without owners, grants and comments, any user who may create tables can restore.
	err := s.runClient(ctx, backup, nil, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	return nil
}

func (s *Server) empty(ctx context.Context) (empty bool, err error) {
	config, err := pgxpool.ParseConfig(s.URL) // unlike pgx.Connect, it knows the pool's parameters
	if err != nil {
		return false, fmt.Errorf("DATABASE_URL is not valid: %w", err)
	}
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(connecting, config.ConnConfig)
	if err != nil {
		return false, fmt.Errorf("cannot reach the database; check DATABASE_URL and that Postgres is running: %w", err)
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema())`).Scan(&empty)
	return empty, err
}

// runClient runs one of PostgreSQL's client programs on the database.
func (s *Server) runClient(ctx context.Context, in io.Reader, out io.Writer, program string, args ...string) error {
	if s.embedded != nil {
		program = filepath.Join(s.embedded.BinDir, program)
	}
	address, password := forClient(s.URL)
	cmd := exec.CommandContext(ctx, program, append(args, "--no-password", "--dbname="+address)...)
	if password != "" {
		cmd.Env = append(os.Environ(), "PGPASSWORD="+password)
	}
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaint
	switch err := cmd.Run(); {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s is not on PATH: install PostgreSQL's client programs, of the server's version", program)
	case err != nil:
		return fmt.Errorf("%s (%w)", strings.TrimSpace(complaint.String()), err)
	}
	return nil
}

// forClient takes from a URL the password, which other users could read on a
// command line, and the parameters that only pgx knows.
func forClient(databaseURL string) (address, password string) {
	u, err := url.Parse(databaseURL)
	if err != nil || u.Scheme == "" {
		return databaseURL, "" // keyword=value pairs
	}
	if u.User != nil {
		password, _ = u.User.Password()
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	for name := range query {
		if name == "password" {
			password = query.Get(name)
		}
		if name == "password" || strings.HasPrefix(name, "pool_") {
			query.Del(name)
		}
	}
	u.RawQuery = encodeQuery(query)
	return u.String(), password
}
