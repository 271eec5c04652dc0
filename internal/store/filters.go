package store

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/flotsam-ci/flotsam/internal/history"
)

// maxFilterCache holds the filters of about 5 GB of text. Further ones are read for each scan.
const maxFilterCache = 384 << 20

// textsOfRun lists (ordinal, text id) for the run wanted.id.
var textsOfRun = [...]string{
	FailureText:  `SELECT 0, failure_text FROM runs WHERE id = wanted.id`,
	OutputText:   `SELECT ordinal, output_text FROM failures WHERE run_id = wanted.id`,
	BuildLogText: `SELECT 0, file_texts[1] FROM runs WHERE id = wanted.id AND files->0->>'part' = 'build_log'`,
}

type filteredText struct {
	candidate
	filter []byte
}

// filterCache keeps the filters of the runs that were searched, since fetching
// them takes many times longer than testing them. Its zero value is empty.
type filterCache struct {
	mu sync.Mutex
	// revision is how far the change feed has been applied.
	revision int64
	byRun    [len(textsOfRun)]map[history.RunID][]filteredText
	size     int
}

func sizeOf(texts []filteredText) int {
	const overhead = 48
	size := overhead
	for _, text := range texts {
		size += overhead + len(text.filter)
	}
	return size
}

// expire drops the runs that were read again or deleted.
func (c *filterCache) expire(ctx context.Context, db querier) error {
	c.mu.Lock()
	newest := c.revision
	c.mu.Unlock()
	var changed []history.RunID
	var run history.RunID
	var revision int64
	rows, _ := db.Query(ctx, `SELECT run_id, revision FROM run_changes WHERE revision > $1`, newest)
	if _, err := pgx.ForEachRow(rows, []any{&run, &revision}, func() error {
		changed, newest = append(changed, run), max(newest, revision)
		return nil
	}); err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision = max(c.revision, newest)
	for _, run := range changed {
		for _, byRun := range c.byRun {
			if texts, cached := byRun[run]; cached {
				c.size -= sizeOf(texts)
				delete(byRun, run)
			}
		}
	}
	return nil
}

// get returns the texts of each run.
func (c *filterCache) get(ctx context.Context, db querier, kind TextKind, runs []history.RunID) ([][]filteredText, error) {
	found := make([][]filteredText, len(runs))
	var missing []history.RunID
	c.mu.Lock()
	revision := c.revision
	for i, run := range runs {
		var cached bool
		if found[i], cached = c.byRun[kind][run]; !cached {
			missing = append(missing, run)
		}
	}
	c.mu.Unlock()
	if len(missing) == 0 {
		return found, nil
	}

	loaded, err := loadFilters(ctx, db, kind, missing)
	if err != nil {
		return nil, err
	}
	for i, run := range runs {
		if found[i] == nil {
			found[i] = loaded[run]
		}
	}
	c.keep(kind, revision, missing, loaded)
	return found, nil
}

// keep caches filters unless the feed moved while they were read, for it may have passed their run.
func (c *filterCache) keep(kind TextKind, revision int64, runs []history.RunID, loaded map[history.RunID][]filteredText) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRun[kind] == nil {
		c.byRun[kind] = map[history.RunID][]filteredText{}
	}
	for _, run := range runs {
		if _, cached := c.byRun[kind][run]; !cached && c.revision == revision && c.size < maxFilterCache {
			c.byRun[kind][run] = loaded[run]
			c.size += sizeOf(loaded[run])
		}
	}
}

func loadFilters(ctx context.Context, db querier, kind TextKind, runs []history.RunID) (map[history.RunID][]filteredText, error) {
	loaded := map[history.RunID][]filteredText{}
	var text filteredText
	rows, _ := db.Query(ctx, `SELECT wanted.id, owned.ordinal, owned.id, t.filter FROM unnest($1::int[]) AS wanted (id),
		LATERAL (`+textsOfRun[kind]+` OFFSET 0) AS owned (ordinal, id),
		LATERAL (SELECT filter FROM texts WHERE id = owned.id OFFSET 0) AS t`, runs)
	_, err := pgx.ForEachRow(rows, []any{(*int32)(&text.Run), &text.Ordinal, &text.text, &text.filter}, func() error {
		loaded[text.Run] = append(loaded[text.Run], text)
		return nil
	})
	return loaded, err
}
