package incident_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/historytest"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

type world = historytest.World

var bug = historytest.Assertion

func about(f history.StoredFailure, kind ci.SubjectKind, name string) history.StoredFailure {
	f.Subject = ci.Subject{Kind: kind, Name: name}
	return f
}

func operator(group ci.GroupID, name string) history.StoredFailure {
	return about(bug(group), ci.SubjectOperator, name)
}

func infra(group ci.GroupID) history.StoredFailure {
	return historytest.Fault(group, ci.InfraError, ci.High)
}

// folded writes each incident as its causes, with its consequences in brackets.
func folded(w *world) string {
	var all []string
	for _, of := range incident.In(w.Snapshot()).Incidents {
		var members []string
		for _, m := range of.Members {
			members = append(members, fmt.Sprintf(map[incident.Role]string{incident.Cause: "%d", incident.Consequence: "(%d)"}[m.Role], int(m.Group.ID)))
		}
		all = append(all, strings.Join(members, "+"))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestFolding(t *testing.T) {
	twoOnDNS := func(w *world) {
		w.Periodic("a", 0, operator(1, "dns"))
		w.Periodic("b", 20, operator(2, "dns"))
	}
	for name, c := range map[string]struct {
		play func(*world)
		want string
	}{
		"one subject, together": {twoOnDNS, "1+2"},
		"one subject, days apart": {func(w *world) {
			w.Periodic("a", 0, operator(1, "dns"))
			w.Periodic("b", 72, operator(2, "dns"))
		}, "1 2"},
		"two subjects": {func(w *world) {
			w.Periodic("a", 0, operator(1, "dns"))
			w.Periodic("b", 1, operator(2, "etcd"))
		}, "1 2"},
		"two faults of one build cluster": {func(w *world) {
			w.Periodic("a", 0, about(infra(1), ci.SubjectBuildCluster, ""))
			w.Periodic("b", 1, about(infra(2), ci.SubjectBuildCluster, ""))
		}, "1 2"},
		"a bug and an outage of one host": {func(w *world) {
			w.Periodic("a", 0, about(infra(1), ci.SubjectHost, "x"))
			w.Periodic("b", 1, about(bug(2), ci.SubjectHost, "x"))
		}, "1 2"},
		"two pull requests' own mistakes": {func(w *world) {
			w.Presubmit("a", 7, 0, operator(1, "dns"))
			w.Presubmit("a", 8, 1, operator(2, "dns"))
		}, "1 2"},
		"what fails only beside a cause": {func(w *world) {
			w.Periodic("a", 0, bug(1), bug(2))
			w.Periodic("a", 1, bug(1), bug(2), bug(3))
		}, "1+(2)+(3)"},
		"until it fails by itself": {func(w *world) {
			w.Periodic("a", 0, bug(1), bug(2))
			w.Periodic("a", 1, bug(1))
			w.Periodic("a", 2, bug(2))
		}, "1 2"},
		"a bug beside an outage": {func(w *world) { w.Periodic("a", 0, infra(1), bug(2)) }, "1 2"},
		"a teardown beside an outage": {func(w *world) {
			teardown := bug(2)
			teardown.Consequence = true
			w.Periodic("a", 0, infra(1), teardown)
		}, "1+(2)"},
		"a flake beside a cause": {func(w *world) { w.Periodic("a", 0, bug(1), historytest.Flaked(bug(2))) }, "1 2"},
		"a return after weeks": {func(w *world) {
			w.Periodic("a", 0, bug(1))
			w.Periodic("a", 400, bug(1))
		}, "1 1"},
		"split by a person": {func(w *world) {
			twoOnDNS(w)
			w.Correct(history.Change{Split: &history.Split{Group: 1}})
		}, "1 2"},
		"split, then joined again": {func(w *world) {
			twoOnDNS(w)
			w.Correct(history.Change{Split: &history.Split{Group: 2}})
			w.Correct(history.Change{Join: &history.Merge{Group: 2, Into: 1}})
		}, "1+2"},
		"joined, then split": {func(w *world) {
			w.Play("a", 0, "FG")
			w.Correct(history.Change{Join: &history.Merge{Group: 2, Into: 1}})
			w.Correct(history.Change{Split: &history.Split{Group: 2}})
		}, "1 2"},
	} {
		var w world
		if c.play(&w); folded(&w) != c.want {
			t.Errorf("%s: got %s, want %s", name, folded(&w), c.want)
		}
	}
}

func TestEveryIDFindsItsIncident(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var w world
		for range rapid.IntRange(1, 30).Draw(t, "runs") {
			var failures []history.StoredFailure
			for _, group := range rapid.SliceOfN(rapid.IntRange(1, 8), 1, 3).Draw(t, "groups") {
				failures = append(failures, operator(ci.GroupID(group), fmt.Sprint(group%3)))
			}
			w.Periodic("job", float64(rapid.IntRange(0, 1000).Draw(t, "hour")), failures...)
		}
		for range rapid.IntRange(0, 3).Draw(t, "joins") {
			w.Correct(history.Change{Join: &history.Merge{Group: ci.GroupID(rapid.IntRange(1, 8).Draw(t, "group")), Into: ci.GroupID(rapid.IntRange(1, 8).Draw(t, "into"))}})
		}
		s := w.Snapshot()
		set, held := incident.In(s), 0
		for _, of := range set.Incidents {
			group, at, ok := of.ID().Parse()
			if !ok || set.Member(s.Group(group), at).Incident != of {
				t.Fatalf("the id %s finds another incident", of.ID())
			}
			for _, m := range of.Members {
				if held += m.Failures.Len(); m.Failures.Any(func(f history.Failure) bool { return set.Of(f) != of }) {
					t.Fatalf("a failure of %s is in another incident", of.ID())
				}
			}
		}
		before := folded(&w)
		w.Records = rapid.Permutation(w.Records).Draw(t, "arrival")
		if held != s.Failures || folded(&w) != before {
			t.Fatalf("%d of %d failures; %s, and in another order %s", held, s.Failures, before, folded(&w))
		}
	})
}

func TestAnAggregatedRunTakesItsChildrensCause(t *testing.T) {
	for letters, want := range map[string]ci.GroupID{"FFFG.": 1, "FG...": 9, "IIFG.": 9, "IIIF.": 3} {
		var w world
		children := w.Play("child", 0, letters)
		parent := w.Periodic("aggregated", 0, bug(9))
		for i, child := range children {
			child.BuildID = fmt.Sprint(i)
			parent.Children = append(parent.Children, ci.ChildRun{Job: "child", BuildID: child.BuildID})
		}
		s := w.Snapshot()
		set := incident.In(s)
		cause := set.Cause(s.Run(parent.ID))
		if cause.Group.ID != want || set.Of(cause).Members[0].Group.ID != want {
			t.Errorf("children %s: the cause is group %d, want %d", letters, cause.Group.ID, want)
		}
	}
}

// payloads plays a job's runs, each on the payload of its day.
func payloads(w *world, job, release, platform, letters string, fault history.StoredFailure) {
	for day, letter := range letters {
		var failures []history.StoredFailure
		if letter == 'F' {
			failures = append(failures, fault)
		}
		run := w.Periodic(job, float64(24*day), failures...)
		run.Info.Release, run.Info.Platform = release, platform
		run.Payload = release + ".0-0.nightly" + run.Started.Format("-2006-01-02-150405")
	}
}

func TestThePatternSettlesALabel(t *testing.T) {
	unknown, timeout := historytest.Fault(1, ci.Unclassified, ci.Low), historytest.Fault(1, ci.InfraTimeout, ci.Medium)
	for name, c := range map[string]struct {
		jobs    [2]string
		letters string
		fault   history.StoredFailure
		want    ci.Label
	}{
		"two unrelated releases at once":   {[2]string{"4.18", "4.20"}, "...FF", bug(1), ci.InfraError},
		"neighbours can share a change":    {[2]string{"4.19", "4.20"}, "...FF", bug(1), ci.CodeFailure},
		"so can two major versions":        {[2]string{"4.22", "5.0"}, "...FF", bug(1), ci.CodeFailure},
		"an upgrade installs the older":    {[2]string{"4.18", "4.20 from 4.18"}, "...FF", bug(1), ci.CodeFailure},
		"nothing passed before":            {[2]string{"4.18", "4.20"}, "FFFFF", bug(1), ci.CodeFailure},
		"a flake in every release":         {[2]string{"4.18", "4.20"}, "...F..F", bug(1), ci.CodeFailure},
		"too few runs":                     {[2]string{"4.18", "4.20"}, "...F", bug(1), ci.CodeFailure},
		"one payload, on two platforms":    {[2]string{"4.20", "4.20"}, "...FF", unknown, ci.CodeFailure},
		"an outage of a day":               {[2]string{"4.20", "4.20"}, "...FF", timeout, ci.InfraTimeout},
		"a timeout that came in to stay":   {[2]string{"4.20", "4.20"}, "...FFFF", timeout, ci.CodeFailure},
		"a placement bug is never excused": {[2]string{"4.18", "4.20"}, "...FF", historytest.Fault(1, ci.PlacementBug, ci.High), ci.PlacementBug},
	} {
		var w world
		for i, job := range c.jobs {
			platform := []string{"aws", "gcp"}[i]
			payloads(&w, job+" "+platform, strings.Fields(job)[0], platform, c.letters, c.fault)
		}
		s := w.Snapshot()
		s.Revise(incident.Settle)
		got := historytest.FirstFailure(s, w.Records[len(w.Records)-1])
		if got.Label() != c.want || (c.want != c.fault.RuleLabel) != strings.HasPrefix(s.Reason(got), "It began") {
			t.Errorf("%s: %s, because %q", name, got.Label(), s.Reason(got))
		}
	}
}

func TestTheOnsetIsTheTightestRange(t *testing.T) {
	var w world
	payloads(&w, "weekly", "4.20", "aws", ".", bug(1))
	payloads(&w, "nightly", "4.20", "gcp", "...FF", bug(1))
	late := w.Periodic("weekly", 71, bug(1))
	late.Payload, late.Info = w.Records[4].Payload, w.Records[0].Info
	s := w.Snapshot()
	good, bad := incident.Onset(s, incident.Tracks(s, incident.In(s).Incidents[0]))
	if good.Payload != w.Records[3].Payload || bad.Payload != w.Records[4].Payload {
		t.Errorf("between %s and %s", good.Payload, bad.Payload)
	}
}

func TestAFlakesFirstFailureIsNoOnset(t *testing.T) {
	for letters, want := range map[string]bool{".FFF": true, "..F...F....F": false, "............F..F.F": true} {
		var w world
		w.Play("job", 0, letters)
		if s := w.Snapshot(); incident.Sudden(incident.Tracks(s, incident.In(s).Incidents[0])) != want {
			t.Errorf("%s is sudden: %v", letters, !want)
		}
	}
}

func TestOwner(t *testing.T) {
	job := ci.Job{Owner: "release-team"}
	for want, got := range map[string]string{
		"ingress":             incident.Owner(ci.Subject{Kind: ci.SubjectNamespace, Name: "openshift-ingress"}, &history.Test{SIG: "sig-arch"}, job),
		"Networking / router": incident.Owner(ci.Subject{}, &history.Test{Name: `[sig-edge][Jira:"Networking / router"] routes`, SIG: "sig-edge"}, job),
		"Etcd":                incident.Owner(ci.Subject{}, &history.Test{Name: "[bz-Etcd] stays up"}, job),
		"sig-node":            incident.Owner(ci.Subject{Kind: ci.SubjectHost, Name: "x"}, &history.Test{SIG: "sig-node"}, job),
		"release-team":        incident.Owner(ci.Subject{}, nil, job),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkSettle(b *testing.B) {
	w := historytest.Large(35_000)
	for b.Loop() {
		b.StopTimer()
		s := w.Snapshot()
		b.StartTimer()
		s.Revise(incident.Settle)
	}
}
