package ingest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// The stages at which errors are counted.
const (
	stagePoll     = "poll"
	stageRead     = "read"
	stageDatabase = "database"
)

var (
	runsMetric = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "flotsam_ingest_runs_total", Help: "Runs that this process stored, second readings included, by result.",
	}, []string{"result"})
	failuresMetric = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "flotsam_ingest_failures_total", Help: "Failures in the runs that this process stored, by label.",
	}, []string{"label"})
	errorsMetric = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "flotsam_ingest_errors_total", Help: "Errors of this process, by stage: poll, read or database.",
	}, []string{"stage"})
)

// A series that starts at zero lets rate() see its first increase.
func init() {
	for _, stage := range []string{stagePoll, stageRead, stageDatabase} {
		errorsMetric.WithLabelValues(stage)
	}
	for _, label := range ci.Labels {
		failuresMetric.WithLabelValues(string(label))
	}
}

func countSaved(run *ci.Run, analysis *ci.Analysis) {
	runsMetric.WithLabelValues(string(run.Result)).Inc()
	for i := range analysis.Failures {
		if failure := &analysis.Failures[i]; failure.Kind != ci.KindWrapper {
			failuresMetric.WithLabelValues(string(failure.Verdict.Label)).Inc()
		}
	}
}

var (
	upGauge           = newGauge("flotsam_ingest_status_up", "Whether the database answered this scrape's questions about ingestion.")
	lagGauge          = newGauge("flotsam_ingest_lag_seconds", "How long a poll is overdue, or a fresh run has waited.", "source")
	pollFailingGauge  = newGauge("flotsam_ingest_poll_failing", "Whether the last poll failed, or found a source empty that had jobs.", "source")
	queueGauge        = newGauge("flotsam_ingest_queue_depth", "Runs found and not yet read, by lane: fresh or backfill.", "source", "lane")
	openGauge         = newGauge("flotsam_ingest_open_runs", "Runs that have started and not finished.", "source")
	setAsideGauge     = newGauge("flotsam_ingest_set_aside_runs", "Runs that keep failing to be read.", "source")
	unclassifiedGauge = newGauge("flotsam_unclassified_ratio", "The share of the last day's failures that the rules left unclassified.")
)

func newGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// NewCollector returns the metrics that come from the database, and so are the same in every process.
func NewCollector(db *store.Store) prometheus.Collector { return &collector{db: db} }

type collector struct {
	db *store.Store

	mu sync.Mutex
	// unclassified is good until then.
	unclassified float64
	until        time.Time
}

// unclassifiedShare reads all of a day's runs, so a count of many failures stands for a minute.
func (c *collector) unclassifiedShare(ctx context.Context) (float64, error) {
	const many = 5000
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.until) {
		return c.unclassified, nil
	}
	labels, err := c.db.LabelsSince(ctx, time.Now().Add(-day))
	if err != nil {
		return 0, err
	}
	var all int
	for _, count := range labels {
		all += count.Failed
	}
	if c.unclassified = float64(labels[ci.Unclassified].Failed) / float64(max(all, 1)); all >= many {
		c.until = time.Now().Add(time.Minute)
	}
	return c.unclassified, nil
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{upGauge, lagGauge, pollFailingGauge, queueGauge, openGauge, setAsideGauge, unclassifiedGauge} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	progress, progressErr := c.db.Progress(ctx)
	for _, s := range progress.Sources {
		if s.Private {
			s.Source = fmt.Sprint("private-", s.ID) // Metrics are served to anyone.
		}
		set(lagGauge, s.LagSeconds, s.Source)
		set(pollFailingGauge, oneIf(s.Error != "" || s.Emptied()), s.Source)
		set(queueGauge, float64(s.Pending-s.Backfill), s.Source, "fresh")
		set(queueGauge, float64(s.Backfill), s.Source, "backfill")
		set(openGauge, float64(s.Open), s.Source)
		set(setAsideGauge, float64(s.SetAside), s.Source)
	}
	share, err := c.unclassifiedShare(ctx)
	if err == nil {
		set(unclassifiedGauge, share)
	}
	set(upGauge, oneIf(err == nil && progressErr == nil))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
