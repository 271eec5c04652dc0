package store

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestAPipelineSendsItsStatementsInOrderAndReportsTheirErrors(t *testing.T) {
	ctx := t.Context()
	tx, err := emptyStore(t).pool.BeginTx(ctx, pgx.TxOptions{})
	must(t, err)
	defer tx.Rollback(ctx) //nolint:errcheck // The test stores nothing.
	later := &pipeline{Tx: tx}
	exec := func(sql string) {
		_, err := later.Exec(ctx, sql)
		must(t, err)
	}
	exec(`INSERT INTO hidden_jobs VALUES ('a')`)
	exec(`UPDATE hidden_jobs SET job = job || 'b'`)
	const jobs = `SELECT coalesce(string_agg(job, ' '), '') FROM hidden_jobs`
	var before, after string
	must(t, tx.QueryRow(ctx, jobs).Scan(&before))
	must(t, later.QueryRow(ctx, jobs).Scan(&after))
	if before != "" || after != "ab" {
		t.Errorf("got %q before the queue was sent and %q after", before, after)
	}
	exec(`INSERT INTO hidden_jobs VALUES ('ab')`)
	if err := later.flush(ctx); err == nil {
		t.Error("a duplicate key gave no error")
	}
}
