package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// maxPayloads is how many of a stream's payloads are listed.
const maxPayloads = 30

// The phases of a payload. Accepted and Rejected are a release controller's word,
// as are any others. Without one, a payload's blocking jobs show it as passing or failing.
const (
	PhaseAccepted = "Accepted"
	PhaseRejected = "Rejected"
	PhasePassing  = "Passing"
	PhaseFailing  = "Failing"
	PhaseUnknown  = "Unknown"
)

// Stream is a series of payloads.
type Stream struct {
	Name         string    `json:"name"`
	LastAccepted string    `json:"last_accepted,omitempty" doc:"The newest payload that was accepted, or whose blocking jobs passed."`
	AcceptedAt   time.Time `json:"accepted_built,omitzero" doc:"When that one was built."`
	Payloads     []Payload `json:"payloads" doc:"The newest 30, newest first."`
	Note         string    `json:"note,omitempty" doc:"What the release controller could not tell."`
}

// Payload is one build of a release, and how its jobs ended on their last tries.
type Payload struct {
	Tag             string    `json:"tag"`
	Stream          string    `json:"stream"`
	Built           time.Time `json:"built"`
	Phase           string    `json:"phase" doc:"The release controller's, such as Accepted or Rejected. Without one: Passing, Failing or Unknown."`
	BlockingJobs    int       `json:"blocking_jobs"`
	FailedBlocking  int       `json:"failed_blocking_jobs"`
	InformingJobs   int       `json:"informing_jobs"`
	FailedInforming int       `json:"failed_informing_jobs"`
}

// tested is a payload's runs, by job, each job's oldest first.
type tested struct {
	ci.Payload
	jobs map[string][]*history.Run
	// ends holds how each job's last try ended.
	ends []jobEnd
}

type jobEnd struct {
	job              string
	blocking, failed bool
}

// streamsOf returns each stream's payloads, newest first.
func streamsOf(snapshot *history.Snapshot) map[string][]*tested {
	type streamsKey struct{}
	return history.Memo(snapshot, streamsKey{}, func() map[string][]*tested {
		streams, byTag := map[string][]*tested{}, map[string]*tested{}
		for _, run := range snapshot.Runs {
			if run.Payload == "" || !run.Merged() || !run.Conclusive() {
				continue
			}
			payload, known := byTag[run.Payload]
			if !known {
				if parsed := ci.ParsePayload(run.Payload); parsed.Tag != "" {
					payload = &tested{Payload: parsed, jobs: map[string][]*history.Run{}}
					streams[parsed.Stream] = append(streams[parsed.Stream], payload)
				}
				byTag[run.Payload] = payload
			}
			if payload != nil {
				payload.jobs[run.Job] = append(payload.jobs[run.Job], run)
			}
		}
		for _, payloads := range streams {
			slices.SortFunc(payloads, func(a, b *tested) int { return b.Built.Compare(a.Built) })
			for _, payload := range payloads {
				for job, tries := range payload.jobs {
					last := tries[len(tries)-1]
					payload.ends = append(payload.ends, jobEnd{job, last.Info.Blocking, last.Result.Failed()})
				}
			}
		}
		return streams
	})
}

// HasPayloads reports whether any recent run tested a payload.
func (s *Service) HasPayloads(ctx context.Context) (bool, error) {
	snapshot, err := s.Snapshot(ctx)
	return err == nil && len(streamsOf(snapshot)) > 0, err
}

// Streams lists each stream's payloads, the stream with the newest first. Of the filter, only the times count.
func (s *Service) Streams(ctx context.Context, f Filter) ([]Stream, error) {
	f.Since = cmp.Or(f.Since, AllTime)
	in, err := s.scope(ctx, f)
	if err != nil {
		return nil, err
	}
	streams := []Stream{}
	for name, payloads := range streamsOf(in.Snapshot) {
		stream := Stream{Name: name}
		phases := s.phasesOf(name)
		if phases.err != nil {
			stream.Note = "Phases are worked out from the jobs, since " + phases.err.Error() + "."
		}
		for _, payload := range payloads {
			full := len(stream.Payloads) == maxPayloads || payload.Built.Before(in.filter.Since)
			if full && stream.LastAccepted != "" {
				break
			}
			item, _ := s.newPayload(payload, phases.value)
			if stream.LastAccepted == "" && (item.Phase == PhaseAccepted || item.Phase == PhasePassing) {
				stream.LastAccepted, stream.AcceptedAt = item.Tag, item.Built
			}
			if !full {
				stream.Payloads = append(stream.Payloads, item)
			}
		}
		// The controller also knows payloads whose runs are not stored.
		for tag, phase := range phases.value {
			if built := ci.ParsePayload(tag).Built; phase == PhaseAccepted && built.After(stream.AcceptedAt) && built.Before(in.to) {
				stream.LastAccepted, stream.AcceptedAt = tag, built
			}
		}
		if len(stream.Payloads) > 0 {
			streams = append(streams, stream)
		}
	}
	slices.SortFunc(streams, func(a, b Stream) int {
		return cmp.Or(b.Payloads[0].Built.Compare(a.Payloads[0].Built), cmp.Compare(a.Name, b.Name))
	})
	return streams, nil
}

func (s *Service) phasesOf(stream string) answer[map[string]string] {
	if s.lookups == nil {
		return answer[map[string]string]{}
	}
	return s.lookups.phases.get(s.lookups, stream, refreshPhases, func(ctx context.Context) (map[string]string, error) {
		return s.lookups.Phases(ctx, stream)
	})
}

// newPayload also returns the jobs that block it: the controller's, or else those of the job configuration.
func (s *Service) newPayload(payload *tested, phases map[string]string) (item Payload, blocking []string) {
	item = Payload{Tag: payload.Tag, Stream: payload.Stream, Built: payload.Built, Phase: phases[payload.Tag]}
	var named []string
	if item.Phase != "" {
		// A job has no name in the controller's answer until it starts.
		life, key := refreshPhases, payload.Payload
		if item.Phase == PhaseAccepted || item.Phase == PhaseRejected {
			life = 0
		}
		named = s.lookups.blocking.get(s.lookups, key, life, func(ctx context.Context) ([]string, error) { return s.lookups.BlockingJobs(ctx, key) }).value
	}
	for _, end := range payload.ends {
		jobs, failed := &item.InformingJobs, &item.FailedInforming
		if slices.Contains(named, end.job) || len(named) == 0 && end.blocking {
			blocking, jobs, failed = append(blocking, end.job), &item.BlockingJobs, &item.FailedBlocking
		}
		if *jobs++; end.failed {
			*failed++
		}
	}
	switch {
	case item.Phase != "":
	case item.FailedBlocking > 0:
		item.Phase = PhaseFailing
	case item.BlockingJobs > 0:
		item.Phase = PhasePassing
	default:
		item.Phase = PhaseUnknown
	}
	return item, blocking
}
