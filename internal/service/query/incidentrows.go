package query

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
)

// ranked is an incident, and what its causes did within a filter.
type ranked struct {
	*incident.Incident
	*history.Impact
	// holding counts the jobs that it keeps red.
	holding int
	stopped bool
}

// incidentRows is what the incidents did within a filter.
type incidentRows struct {
	// byIndex has a row for each incident. Last is nil where no failure passes the filter.
	byIndex []ranked
	// worstFirst has the others, and placed the same in the order of the shift.
	worstFirst, placed []*ranked
	// sorted holds the queues as they were last asked for.
	sorted atomic.Pointer[sortedQueues]
}

func (in *scope) incidentRows() *incidentRows {
	type rowsKey history.Filter
	return history.MemoLarge(in.Snapshot, rowsKey(in.Plainest(in.filter)), func() *incidentRows {
		rows := &incidentRows{byIndex: in.tallyIncidents()}
		for i := range rows.byIndex {
			if rows.byIndex[i].Last != nil {
				rows.worstFirst = append(rows.worstFirst, &rows.byIndex[i])
			}
		}
		slices.SortFunc(rows.worstFirst, func(a, b *ranked) int {
			if byScore := cmp.Compare(b.Score(), a.Score()); byScore != 0 {
				return byScore
			}
			return cmp.Or(cmp.Compare(b.Failures, a.Failures), b.Index-a.Index)
		})
		rows.placed = placeCauses(rows.worstFirst)
		return rows
	})
}

func (in *scope) tallyIncidents() []ranked {
	set := incident.In(in.Snapshot)
	rows, impacts := make([]ranked, len(set.Incidents)), make([]history.Impact, len(set.Incidents))
	// Whoever asks for a label or a SIG wants to see it also where it is a consequence.
	narrowed := in.filter.Label != "" || in.filter.SIG != ""
	in.Tally(in.filter, func(run *history.Run, c *history.Cell) *history.Impact {
		// An aggregated run counts for the cause of its children.
		if c.Position() == 0 {
			if cause := set.Cause(run); cause.Exists() && cause.Run != run {
				return &impacts[set.Of(cause).Index]
			}
		}
		if index, role := set.PlaceOf(run, c); narrowed || role == incident.Cause {
			return &impacts[index]
		}
		return nil
	})
	holding := in.Holding()
	for i, of := range set.Incidents {
		impacts[i].Group, rows[i] = of.Members[0].Group, ranked{Incident: of, Impact: &impacts[i]}
		if impacts[i].Last == nil {
			continue
		}
		rows[i].stopped = in.Stopped(&impacts[i])
		for _, member := range of.Causes() {
			if jobs := holding[member.Group]; jobs > 0 && member.Current() {
				rows[i].holding += jobs
			}
		}
	}
	return rows
}

func (in *scope) rowOf(of *incident.Incident) *ranked { return &in.incidentRows().byIndex[of.Index] }

// spreadOfIncident covers all of its causes, and takes the example from the first that has one within the scope.
func (in *scope) spreadOfIncident(of *incident.Incident) spread {
	if only := of.Members[0]; len(of.Members) == 1 && only.Failures.Len() == only.Group.Failures.Len() {
		return in.spreadOf(only.Group)
	}
	type spreadKey int
	return recall(in, spreadKey(of.Index), of.Members[0].Failures.Len()+len(of.Members), func() spread {
		causes, main := of.Causes(), of.Members[0]
		if at := slices.IndexFunc(of.Members, func(m *incident.Member) bool { return in.hasAny(m.Failures) }); at >= 0 {
			main = of.Members[at]
		}
		var others []history.Failures
		for _, member := range causes {
			if member != main && main.Role == incident.Cause {
				others = append(others, member.Failures)
			}
		}
		return in.findSpread(main.Group, main.Failures, others...)
	})
}
