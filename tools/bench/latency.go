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

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/sample"
)

const (
	readers     = 20
	warmRounds  = 20
	writeRounds = 3
)

// condition is the state of the server in which a request is timed.
type condition string

const (
	first       condition = "first"
	warm        condition = "warm"
	afterNewRun condition = "after a new run"
	underLoad   condition = "under load"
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

// slowest returns the request whose p95 is highest.
func (t timings) slowest(when condition, requests []request) (line string, p95 time.Duration) {
	for _, r := range requests {
		if took := t[when][r.line]; len(took) > 0 && percentile(took, 95) > p95 {
			line, p95 = r.line, percentile(took, 95)
		}
	}
	return line, p95
}

func (in *installation) time(ctx context.Context, when condition, requests ...request) error {
	for _, r := range requests {
		took, err := in.send(ctx, r)
		if err != nil {
			return err
		}
		in.timings.add(when, r, took)
	}
	return nil
}

// summarise holds the p95 over all requests, and that of the slowest one, against a goal.
func (in *installation) summarise(what string, when condition, requests []request, goal float64) {
	in.t.atMost(what+": p95", millis(percentile(in.timings.all(when, requests), 95)), goal)
	line, p95 := in.timings.slowest(when, requests)
	in.t.note("… the slowest, `"+line+"`", "%s", millis(p95))
}

func (in *installation) timeFirst(ctx context.Context) error {
	if err := in.time(ctx, first, reads...); err != nil {
		return err
	}
	in.summarise("Every page and endpoint, asked for the first time", first, reads, 100)
	return nil
}

func (in *installation) timeWarm(ctx context.Context) error {
	if err := in.time(ctx, warm, slices.Repeat(reads, warmRounds)...); err != nil {
		return err
	}
	in.summarise("The same, warm", warm, reads, 100)
	in.t.atMost("… the page with the bot's comment", millis(percentile(in.timings[warm][botComment.line], 95)), 100)
	return nil
}

// timeAfterNewRun makes each request the first to meet a snapshot that the server had no time to prepare.
func (in *installation) timeAfterNewRun(ctx context.Context) error {
	var taken []time.Duration
	for _, r := range reads {
		began := time.Now()
		if _, err := in.send(ctx, upload); err != nil {
			return err
		}
		if err := in.checkServer(ctx); err != nil {
			return err
		}
		taken = append(taken, time.Since(began))
		if err := in.time(ctx, afterNewRun, r); err != nil {
			return err
		}
	}
	in.summarise("The same, each as the first request after a new run", afterNewRun, reads, 100)
	in.t.note("… the page with the bot's comment", "%s", millis(in.timings[afterNewRun][botComment.line][0]))
	in.t.note("… from sending a run until the status counts it: p95", "%s", millis(percentile(taken, 95)))
	return nil
}

// timeWrites follows each write with the page that a person would see next.
func (in *installation) timeWrites(ctx context.Context) error {
	var next []time.Duration
	for _, r := range slices.Repeat(writes, writeRounds) {
		if err := in.time(ctx, warm, r); err != nil {
			return err
		}
		took, err := in.send(ctx, request{line: "GET /"})
		if err != nil {
			return err
		}
		next = append(next, took)
	}
	in.summarise("Every write", warm, writes, 100)
	in.t.atMost("The shift page straight after a write: p95", millis(percentile(next, 95)), 100)
	return nil
}

func (in *installation) arrivals() string { return in.path("arrivals-" + strconv.Itoa(in.runs)) }

// timeUnderLoad has readers ask without a pause for as long as an ingester reads new runs at full speed.
func (in *installation) timeUnderLoad(ctx context.Context) error {
	count := in.scaled(500)
	arriving := sample.NewFleet(count, in.Seed, in.now.Add(time.Minute), time.Hour)
	for i := range count {
		run := arriving.Run(i)
		if err := run.Write(in.arrivals()); err != nil {
			return err
		}
		in.stored = in.stored.Plus(run.Totals())
	}
	var (
		all errgroup.Group
		mu  sync.Mutex
	)
	ingesting, ingested := context.WithCancel(ctx)
	for range readers {
		all.Go(func() error {
			for ingesting.Err() == nil {
				r := reads[rand.IntN(len(reads))]
				_, took, err := in.server.send(ctx, in.subjects.fill(r))
				if err != nil {
					return err
				}
				mu.Lock()
				in.timings.add(underLoad, r, took)
				mu.Unlock()
			}
			return nil
		})
	}
	used, err := in.runIngest(ctx, nil, "run", in.arrivals())
	ingested()
	if err := errors.Join(err, all.Wait()); err != nil {
		return err
	}
	in.summarise(fmt.Sprintf("Every page and endpoint, with %d readers while ingesting", readers), underLoad, reads, 250)
	perSecond := func(n int) float64 { return float64(n) / used.wall.Seconds() }
	in.t.note("… each second", "%.0f requests and %.0f new runs", perSecond(len(in.timings.all(underLoad, reads))), perSecond(count))
	return nil
}

// writeRequests lays out each request's times: warm on the smaller installations, and all of them on the largest.
func writeRequests(out *strings.Builder, installations []*installation) {
	head := []string{"Request"}
	var columns []map[string][]time.Duration
	for i, in := range installations {
		conditions := []condition{warm}
		if i == len(installations)-1 {
			conditions = []condition{warm, first, afterNewRun, underLoad}
		}
		for _, when := range conditions {
			head, columns = append(head, fmt.Sprintf("%s, %s", ci.Count(in.runs, "run"), when)), append(columns, in.timings[when])
		}
	}
	var rows [][]string
	listed := map[string]bool{}
	for _, r := range slices.Concat(reads, writes) {
		row := []string{"`" + r.line + "`"}
		for _, column := range columns {
			cell := ""
			if took := column[r.line]; len(took) > 0 {
				cell = fmt.Sprintf("%.0f", max(1, millis(percentile(took, 95)).value))
			}
			row = append(row, cell)
		}
		if !listed[r.line] {
			rows, listed[r.line] = append(rows, row), true
		}
	}
	if len(columns) > 0 {
		writeTable(out, "Each request: p95 in milliseconds", head, rows)
	}
}
