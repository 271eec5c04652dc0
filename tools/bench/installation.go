package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/service/query"
)

// settleLimit bounds the wait for a server's background work, such as matching every bug against a year.
const settleLimit = 30 * time.Minute

// installation is a database that holds a stretch of days, and a server on it.
type installation struct {
	*stretch
	db     *database
	server *server

	// stored is what the database should hold by now.
	stored   sample.Totals
	subjects subjects
	sent     []string
	timings  timings
	// broken holds the lines of the requests that failed.
	broken map[string]bool
	// figures holds what was measured, by the name of its row.
	figures map[string]quantity
	// yardsticks holds one for each step, since a shared machine's speed drifts.
	yardsticks []time.Duration
}

// The rows of the table of a year.
const (
	rowSize       = "Database"
	rowWritten    = "Writing it through the store"
	rowSettled    = "A first server's background work on it"
	rowStart      = "Start to first page"
	rowFirst      = "Any page, endpoint or comment on 14 days, asked for the first time: p95"
	rowWarm       = "… warm"
	rowAfterRun   = "… as the first request after a new run"
	rowAfterWrite = "… the shift, as the first request after a person's change"
	rowWrites     = "Any write: p95"
	rowWhole      = "Any page or endpoint over all days, asked for the first time: p95"
	rowWholeWarm  = "… warm, over all days"
	rowMostDays   = "… first, over nine tenths of the days"
	rowUnsummed   = "… first, over all days with filters on runs that no totals cover"
	rowEveryRun   = "… first, over all days the groups with one label"
	rowAmidRuns   = "20 readers while a run arrives each second: p95"
	rowLoad       = "… while an ingester reads a backlog at full speed"
	rowMemory     = "A server's peak memory, searches included"
	rowMessages   = "Search of messages over 14 days: the slowest pattern"
	rowRare       = "Search of output over 14 days against ripgrep: a rare pattern"
	rowCommon     = "… the first page for one that nearly every run has"
	rowCommonAll  = "… and with every run counted"
	rowRetention  = "Retention of half the days"
	rowMachine    = "This machine meanwhile: `encoding/xml` on the real runs, 3.8 s where the goals were set"
)

// yearRows lists the rows with their goals. A steady one may not grow with the days stored.
var yearRows = []struct {
	name            string
	atMost, atLeast float64
	steady          bool
}{
	{name: rowMemory, atMost: 512, steady: true},
	{name: rowStart, atMost: 2},
	{name: rowFirst, atMost: 100},
	{name: rowWarm, atMost: 100, steady: true},
	{name: rowAfterRun, atMost: 100, steady: true},
	{name: rowAfterWrite, atMost: 100},
	{name: rowWrites, atMost: 100},
	{name: rowWhole, atMost: 250},
	{name: rowWholeWarm, atMost: 250},
	{name: rowMostDays, atMost: 250},
	{name: rowUnsummed, atMost: 250},
	{name: rowEveryRun, atMost: 250},
	{name: rowAmidRuns, atMost: 200, steady: true},
	{name: rowLoad, atMost: 200, steady: true},
	{name: rowMessages, atMost: 1000},
	{name: rowRare, atLeast: 5},
	{name: rowCommon, atLeast: 2},
	{name: rowCommonAll},
	{name: rowSize},
	{name: rowWritten},
	{name: rowSettled},
	{name: rowRetention},
	{name: rowMachine},
}

// year measures a tenth of a year and then the whole, at one rate of runs and with the same bugs.
func (l *lab) year(ctx context.Context) error {
	const mostGrowth = 1.25
	models, err := l.readModels(ctx)
	if err != nil {
		return err
	}
	for _, days := range []int{daysOfYear / 10, daysOfYear} {
		in := l.newInstallation(days, models)
		l.installations = append(l.installations, in)
		// What was measured until an error or an interrupt still goes into the table.
		if ctx.Err() != nil {
			continue
		}
		if err := in.live(ctx); err != nil {
			l.fault(fmt.Errorf("%d days: %w", days, err))
		}
		fmt.Fprint(os.Stderr, in.requestTable())
	}
	tenth, whole := l.installations[0], l.installations[1]
	t := l.table(fmt.Sprintf("A year: %s, and %s", describe(whole.stored), ci.Count(whole.bugs, "bug")), "36 days", "360 days")
	for _, row := range yearRows {
		small, large := tenth.figures[row.name], whole.figures[row.name]
		switch {
		case row.atMost != 0:
			t.atMost(row.name, row.atMost, small, large)
		case row.atLeast != 0:
			t.atLeast(row.name, row.atLeast, small, large)
		default:
			t.note(row.name, small, large)
		}
	}
	var growth quantity
	for _, row := range yearRows {
		if ratio := whole.figures[row.name].value / tenth.figures[row.name].value; row.steady && ratio > growth.value {
			growth = quantity{ratio, "×"}
		}
	}
	t.atMost("Memory and latency (warm, after a run, under load) against 36 days: the worst", mostGrowth, growth)
	return nil
}

// onlyWrite leaves a year's database for a profiler, or for trying a server by hand.
func (l *lab) onlyWrite(ctx context.Context) error {
	models, err := l.readModels(ctx)
	if err != nil {
		return err
	}
	in := l.newInstallation(daysOfYear, models)
	if err := in.fill(ctx); err != nil {
		return err
	}
	in.db.close()
	l.Keep = true
	l.tell("%s are in --data-dir %s", describe(in.stored), in.db.dataDir)
	return nil
}

func (l *lab) newInstallation(days int, models map[string][]model) *installation {
	return &installation{stretch: l.newStretch(days, models), timings: timings{}, broken: map[string]bool{}, figures: map[string]quantity{}}
}

// live goes through the life of an installation, from its first run to retention.
func (in *installation) live(ctx context.Context) error {
	if err := in.fill(ctx); err != nil {
		return err
	}
	err := in.withServer(ctx, step{"waiting for background work", in.settle})
	if err == nil {
		err = in.withServer(ctx,
			step{"checking counts", in.checkServer},
			step{"finding subjects", in.findSubjects},
			step{"first requests", in.timeFirst},
			step{"warm requests", in.timeWarm},
			step{"requests over all days", in.timeAllDays},
			step{"requests after a new run", in.timeAfterNewRun},
			step{"searches", in.timeSearches},
			step{"writes", in.timeWrites},
			step{"readers while ingesting", in.timeUnderLoad},
			step{"checking counts", in.checkServer},
			step{"last writes", in.timeLastWrites},
		)
	}
	if err == nil && !in.Keep && in.days < daysOfYear {
		err = in.expire(ctx)
	}
	if in.db.close(); err == nil && !in.Keep {
		err = os.RemoveAll(in.db.dataDir)
	}
	return err
}

func (in *installation) fill(ctx context.Context) (err error) {
	if in.db, err = in.newDatabase(ctx, "days-"+strconv.Itoa(in.days)); err != nil {
		return err
	}
	began := time.Now()
	// Waiting for the disk after each run would only make the benchmark longer.
	err = in.db.configure(ctx, "synchronous_commit = off")
	if err == nil {
		in.stored, err = in.write(ctx, in.db.Store)
	}
	in.figures[rowWritten] = seconds(time.Since(began))
	size, sizeErr := in.db.size(ctx)
	in.figures[rowSize] = megabytes(size)
	if err = errors.Join(err, sizeErr, in.db.configure(ctx, "synchronous_commit = on")); err != nil {
		in.db.close()
	}
	return err
}

type step struct {
	name string
	run  func(context.Context) error
}

// withServer runs steps against a new server, and notes its start and its memory.
func (in *installation) withServer(ctx context.Context, steps ...step) (err error) {
	if in.server, err = in.startServer(ctx, in.db.env(nil)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.server.Stop()) }()
	in.figures[rowStart] = seconds(in.server.startUp)
	for _, step := range steps {
		in.tell("%s", step.name)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		peak := megabytes(peakMemory(in.server.Process))
		if in.tell("  peak memory so far: %s", peak); peak.value > in.figures[rowMemory].value {
			in.figures[rowMemory] = peak
		}
		if err := in.timeMachine(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timeMachine does nothing without the corpus.
func (in *installation) timeMachine(ctx context.Context) error {
	if !in.hasCorpus() {
		return nil
	}
	dir, err := in.realBucket(ctx)
	if err != nil {
		return err
	}
	took, _, err := unmarshalReports(dir)
	in.tell("  encoding/xml would take %s for the real runs", seconds(realCopies*took))
	in.yardsticks = append(in.yardsticks, realCopies*took)
	in.figures[rowMachine] = seconds(percentile(in.yardsticks, 50))
	return err
}

// settle lets a server do once what one that had followed the runs would have done along the way.
func (in *installation) settle(ctx context.Context) error {
	began := time.Now()
	err := in.checkServer(ctx)
	in.figures[rowSettled] = seconds(time.Since(began) + in.server.startUp)
	return err
}

// checkServer waits until nothing is pending, and then wants exact counts.
func (in *installation) checkServer(ctx context.Context) error {
	for began := time.Now(); ; time.Sleep(max(10*time.Millisecond, time.Since(began)/20)) {
		status, err := ask[query.Status](ctx, in.server, "/status")
		got := sample.Totals{Runs: status.Runs, Results: status.Results, Failures: status.Failures}
		switch {
		case err != nil:
			return err
		case status.Pending > 0 && time.Since(began) < settleLimit:
		case status.Pending > 0 || got != in.stored:
			return fmt.Errorf("the server shows %+v with %d pending, and the runs had %+v", got, status.Pending, in.stored)
		default:
			return nil
		}
	}
}

// send fills in a request's subjects and times it.
func (in *installation) send(ctx context.Context, r request) (time.Duration, error) {
	in.subjects["serial"] = strconv.Itoa(len(in.sent))
	if r == upload {
		in.stored = in.stored.Plus(sample.Totals{Runs: 1, Results: 1, Failures: 1})
	}
	r = in.subjects.fill(r)
	in.sent = append(in.sent, r.line)
	answer, took, err := in.server.send(ctx, r)
	if err == nil && r.makes != "" {
		var made struct{ ID json.RawMessage }
		err = json.Unmarshal(answer, &made)
		in.subjects[r.makes] = strings.Trim(string(made.ID), `"`)
	}
	return took, err
}

// timeLastWrites also names the routes that no request has tried.
func (in *installation) timeLastWrites(ctx context.Context) error {
	in.time(ctx, once, lastWrites...)
	missing, err := untimed(ctx, in.server, in.sent)
	if len(missing) > 0 {
		in.tell("  not timed: %s", strings.Join(missing, ", "))
	}
	return err
}

// expire times the deletion of the older half of the runs, less those that bugs cite.
func (in *installation) expire(ctx context.Context) error {
	began := time.Now()
	watcher, err := in.start(in.db.env(nil), in.path("ingest"), "watch", in.arrivals(), "--since=1h", fmt.Sprintf("--retention=%dd", in.days/2))
	if err != nil {
		return err
	}
	for watcher.Logged("deleted old runs") == 0 && ctx.Err() == nil && time.Since(began) < startLimit {
		time.Sleep(20 * time.Millisecond)
	}
	in.figures[rowRetention] = seconds(time.Since(began))
	if watcher.Logged("deleted old runs") == 0 {
		in.fault(errors.New("retention deleted no run"))
	}
	return watcher.Stop()
}
