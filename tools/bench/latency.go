package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/sample"
)

const (
	readers     = 20
	warmRounds  = 10
	writeRounds = 3
)

// condition is the state of the server in which a request is timed.
type condition string

const (
	first       condition = "first"
	warm        condition = "warm"
	afterNewRun condition = "after a new run"
	amidRuns    condition = "amid new runs"
	underLoad   condition = "under load"
	allDays     condition = "all days, first"
	allDaysWarm condition = "all days, warm"
	mostDays    condition = "most days, first"
	once        condition = "once"
)

// timings holds each request's times, by condition and by the request's line.
type timings map[condition]map[string][]time.Duration

func (t timings) add(when condition, r request, took time.Duration) {
	if t[when] == nil {
		t[when] = map[string][]time.Duration{}
	}
	t[when][r.line] = append(t[when][r.line], took)
}

// all returns the times of all requests together.
func (t timings) all(when condition, requests []request) (took []time.Duration) {
	for _, r := range requests {
		took = append(took, t[when][r.line]...)
	}
	return took
}

// time sends requests in turn. One that fails is a fault, and is not sent again.
func (in *installation) time(ctx context.Context, when condition, requests ...request) {
	for _, r := range requests {
		if in.broken[r.line] || ctx.Err() != nil {
			continue
		}
		sent := r
		switch when {
		case allDays, allDaysWarm:
			sent = r.since(in.days + 1)
		case mostDays:
			sent = r.since(in.days * 9 / 10)
		}
		if took, err := in.send(ctx, sent); err != nil {
			in.fault(err)
			in.broken[r.line] = true
		} else {
			in.timings.add(when, r, took)
		}
	}
}

func (in *installation) summarise(ctx context.Context, row string, when condition, requests []request) error {
	in.figures[row] = millis(percentile(in.timings.all(when, requests), 95))
	return ctx.Err()
}

func (in *installation) timeFirst(ctx context.Context) error {
	in.time(ctx, first, reads...)
	return in.summarise(ctx, rowFirst, first, reads)
}

func (in *installation) timeWarm(ctx context.Context) error {
	in.time(ctx, warm, slices.Repeat(reads, warmRounds)...)
	return in.summarise(ctx, rowWarm, warm, reads)
}

func (in *installation) timeAllDays(ctx context.Context) error {
	in.time(ctx, allDays, ranged...)
	in.time(ctx, allDaysWarm, slices.Repeat(ranged, writeRounds)...)
	in.time(ctx, mostDays, ranged...)
	in.time(ctx, allDays, slices.Concat(unsummed, everyRun)...)
	return errors.Join(in.summarise(ctx, rowWhole, allDays, ranged), in.summarise(ctx, rowWholeWarm, allDaysWarm, ranged),
		in.summarise(ctx, rowMostDays, mostDays, ranged), in.summarise(ctx, rowUnsummed, allDays, unsummed),
		in.summarise(ctx, rowEveryRun, allDays, everyRun))
}

// timeAfterNewRun makes each request the first after an upload.
func (in *installation) timeAfterNewRun(ctx context.Context) error {
	for _, r := range reads {
		if _, err := in.send(ctx, upload); err != nil {
			return err
		}
		in.time(ctx, afterNewRun, r)
	}
	return in.summarise(ctx, rowAfterRun, afterNewRun, reads)
}

// timeWrites follows each write with the page that a person would see next.
func (in *installation) timeWrites(ctx context.Context) error {
	var next []time.Duration
	for _, r := range slices.Repeat(writes, writeRounds) {
		in.time(ctx, warm, r)
		took, err := in.send(ctx, request{line: "GET /"})
		if err != nil {
			return err
		}
		next = append(next, took)
	}
	in.figures[rowAfterWrite] = millis(percentile(next, 95))
	return in.summarise(ctx, rowWrites, warm, writes)
}

func (in *installation) arrivals() string { return in.path("arrivals-" + strconv.Itoa(in.runs)) }

// arrive writes some runs of a fleet where an ingester will find them.
func (in *installation) arrive(fleet *sample.Fleet, from, to int) error {
	for i := from; i < to; i++ {
		run := fleet.Run(i)
		if err := run.Write(in.arrivals()); err != nil {
			return err
		}
		in.stored = in.stored.Plus(run.Totals())
	}
	return nil
}

func (in *installation) ingestArrivals(ctx context.Context) error {
	_, err := in.db.runIngest(ctx, nil, "run", in.arrivals())
	return err
}

// timeUnderLoad has readers ask while a run arrives each second, which is sixty times Kubernetes' rate,
// and then while an ingester reads a backlog at full speed.
func (in *installation) timeUnderLoad(ctx context.Context) error {
	const steady = 30
	// A server takes new runs in some seconds apart, and a shorter backlog could fall between two such times.
	backlog := in.scaled(1500)
	fleet := sample.NewFleet(steady+backlog, in.Seed, in.now, arrivalSpan)
	err := in.readWhile(ctx, rowAmidRuns, amidRuns, steady, func() (err error) {
		for i, tick := 0, time.Tick(time.Second); i < steady && err == nil; i++ {
			<-tick
			err = errors.Join(in.arrive(fleet, i, i+1), in.ingestArrivals(ctx))
		}
		return err
	})
	if err = errors.Join(err, in.arrive(fleet, steady, steady+backlog)); err != nil {
		return err
	}
	return in.readWhile(ctx, rowLoad, underLoad, backlog, func() error { return in.ingestArrivals(ctx) })
}

// readWhile has readers ask without a pause for as long as it takes to ingest so many runs.
func (in *installation) readWhile(ctx context.Context, row string, when condition, runs int, ingest func() error) error {
	var (
		all errgroup.Group
		mu  sync.Mutex
	)
	ingesting, ingested := context.WithCancel(ctx)
	for range readers {
		all.Go(func() error {
			for ingesting.Err() == nil {
				r := reads[rand.IntN(len(reads))]
				if in.broken[r.line] {
					continue
				}
				_, took, err := in.server.send(ctx, in.subjects.fill(r))
				if err != nil {
					return err
				}
				mu.Lock()
				in.timings.add(when, r, took)
				mu.Unlock()
			}
			return nil
		})
	}
	began := time.Now()
	err := ingest()
	ingested()
	perSecond := func(n int) float64 { return float64(n) / time.Since(began).Seconds() }
	if err := errors.Join(err, all.Wait()); err != nil {
		return err
	}
	in.tell("  %.0f requests and %.0f new runs a second", perSecond(len(in.timings.all(when, reads))), perSecond(runs))
	return in.summarise(ctx, row, when, reads)
}

// requestTable lays out each request's times.
func (in *installation) requestTable() string {
	conditions := []condition{first, warm, afterNewRun, amidRuns, underLoad, allDays, allDaysWarm, mostDays, once}
	var rows [][]string
	listed := map[string]bool{}
	for _, r := range slices.Concat(reads, unsummed, everyRun, writes, searches, lastWrites) {
		row := []string{"`" + r.line + "`"}
		for _, when := range conditions {
			cell := ""
			if took := in.timings[when][r.line]; len(took) > 0 {
				cell = fmt.Sprintf("%.0f", max(1, millis(percentile(took, 95)).value))
			}
			row = append(row, cell)
		}
		if !listed[r.line] {
			rows, listed[r.line] = append(rows, row), true
		}
	}
	var out strings.Builder
	writeTable(&out, fmt.Sprintf("Each request, with %d days stored: p95 in ms", in.days), slicex.Map(conditions, func(c condition) string { return string(c) }), rows)
	return out.String()
}
