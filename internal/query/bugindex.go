package query

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/search"
)

// BugLink names a known bug.
type BugLink struct {
	ID    int64  `json:"id"`
	URL   string `json:"url"`
	Title string `json:"title"`
	Fixed bool   `json:"fixed,omitempty" doc:"A fix is claimed."`
	// Recurred marks a bug that needs a person again.
	Recurred bool `json:"recurred,omitempty" doc:"The cause has come back since the fix."`
	Verified bool `json:"verified,omitempty" doc:"The fix is verified, and the cause no longer shows."`
}

func newBugLink(d *history.Dossier) BugLink {
	state := d.State()
	return BugLink{
		ID: d.Bug.ID, URL: d.Bug.URL, Title: d.Bug.Title,
		Fixed: d.Bug.Fixed(), Recurred: state == history.Recurred, Verified: state == history.Verified && !d.StillFailing(),
	}
}

// bugIndex applies the bugs to each new snapshot. It remembers what each pattern
// matched, so that a run's text is read once. Its zero value is ready for use.
type bugIndex struct {
	// required is the highest revision of the bugs that a request has seen.
	required atomic.Int64

	mu sync.Mutex
	// bugs are as of revision.
	bugs     []*history.Bug
	revision int64
	// scans hold for the runs as of the revision scannedTo.
	scans     map[string]*patternScan
	scannedTo int64

	clues clueCache
}

func (index *bugIndex) require(revision int64) {
	for have := index.required.Load(); have < revision; have = index.required.Load() {
		index.required.CompareAndSwap(have, revision)
	}
}

// bugBoard is every bug's dossier in one snapshot.
type bugBoard struct {
	*history.Snapshot
	revision int64
	// dossiers has the newest bug first.
	dossiers  []*history.Dossier
	byID      map[int64]*history.Dossier
	byAddress map[string]*history.Dossier
	byGroup   map[ci.GroupID][]BugLink
	patterns  map[string]*search.Pattern
}

// groupBugs returns the known bugs of each group that has one. Callers must not change the answer.
func (s *Service) groupBugs(ctx context.Context, snapshot *history.Snapshot) (map[ci.GroupID][]BugLink, error) {
	board, err := s.boardOf(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return board.byGroup, nil
}

func (s *Service) bugBoard(ctx context.Context) (*bugBoard, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return s.boardOf(ctx, snapshot)
}

func (s *Service) boardOf(ctx context.Context, snapshot *history.Snapshot) (*bugBoard, error) {
	type boardKey struct{}
	index, required := &s.bugs, s.bugs.required.Load()
	kept := history.Memo(snapshot, boardKey{}, func() *atomic.Pointer[bugBoard] { return new(atomic.Pointer[bugBoard]) })
	if board := kept.Load(); board != nil && board.revision >= required {
		return board, nil
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	earlier := cmp.Or(kept.Load(), &bugBoard{revision: -1})
	if earlier.revision >= required {
		return earlier, nil
	}
	if index.revision < required {
		bugs, err := s.store.Bugs(ctx)
		if err != nil {
			return nil, err
		}
		index.bugs, index.revision = bugs, required
	}
	index.forgetChanged(snapshot)

	board := &bugBoard{
		Snapshot: snapshot, revision: index.revision, byID: map[int64]*history.Dossier{}, byAddress: map[string]*history.Dossier{},
		byGroup: map[ci.GroupID][]BugLink{}, patterns: map[string]*search.Pattern{},
	}
	for _, bug := range index.bugs {
		source := bug.Match.Pattern
		if source != "" && index.scans[source] == nil {
			scan, err := newPatternScan(source)
			if err != nil {
				return nil, err
			}
			index.scans[source] = scan
		}
		dossier := earlier.byID[bug.ID]
		if dossier == nil || !reflect.DeepEqual(dossier.Bug, bug) {
			var err error
			if dossier, err = s.dossier(ctx, snapshot, bug, index.scans[source]); err != nil {
				return nil, err
			}
		}
		if board.add(dossier); source != "" {
			board.patterns[source] = index.scans[source].pattern
		}
	}
	maps.DeleteFunc(index.scans, func(source string, _ *patternScan) bool { return board.patterns[source] == nil })
	kept.Store(board)
	return board, nil
}

func (b *bugBoard) add(d *history.Dossier) {
	b.dossiers = append(b.dossiers, d)
	b.byID[d.Bug.ID], b.byAddress[history.BugAddress(d.Bug.URL)] = d, d
	link := newBugLink(d)
	for _, group := range d.Causes {
		b.byGroup[group.ID] = append(b.byGroup[group.ID], link)
	}
}

// forgetChanged drops what the scans hold on runs that have been read again.
func (index *bugIndex) forgetChanged(snapshot *history.Snapshot) {
	if index.scans == nil {
		index.scans = map[string]*patternScan{}
	}
	since := index.scannedTo
	for _, run := range snapshot.Runs {
		if run.Revision <= since {
			continue
		}
		index.scannedTo = max(index.scannedTo, run.Revision)
		for _, scan := range index.scans {
			scan.scanned.Remove(uint32(run.ID))
			delete(scan.hits, run.ID)
		}
	}
}

// patternScan is what one pattern matched in the runs that were scanned for it.
type patternScan struct {
	pattern *search.Pattern
	scanned *roaring.Bitmap
	hits    map[history.RunID][]history.FailureID
}

func newPatternScan(source string) (*patternScan, error) {
	pattern, err := search.Compile(source)
	if err != nil {
		return nil, invalid("match.pattern", "%v", err)
	}
	return &patternScan{pattern: pattern, scanned: roaring.New(), hits: map[history.RunID][]history.FailureID{}}, nil
}

// dossier applies a bug to a snapshot. scan is nil for a bug without a pattern.
func (s *Service) dossier(ctx context.Context, snapshot *history.Snapshot, bug *history.Bug, scan *patternScan) (*history.Dossier, error) {
	tests := testsNamed(snapshot, bug.Match.Test)
	matched := snapshot.Candidates(bug.Match, tests)
	if scan == nil {
		return snapshot.Dossier(bug, tests, matched), nil
	}
	if bug.Match == (history.Match{Pattern: bug.Match.Pattern}) {
		err := s.extend(ctx, scan, runsWithFailures(snapshot))
		return snapshot.Dossier(bug, tests, scan.failuresIn(snapshot)), err
	}
	runs := roaring.New()
	for _, failure := range matched {
		runs.Add(uint32(failure.Run.ID))
	}
	err := s.extend(ctx, scan, runs)
	matched = slices.DeleteFunc(matched, func(f *history.Failure) bool { return !slices.Contains(scan.hits[f.Run.ID], f.ID()) })
	return snapshot.Dossier(bug, tests, matched), err
}

func runsWithFailures(snapshot *history.Snapshot) *roaring.Bitmap {
	type withFailuresKey struct{}
	return history.Memo(snapshot, withFailuresKey{}, func() *roaring.Bitmap {
		runs := roaring.New()
		for _, run := range snapshot.Runs {
			if len(run.Failures) > 0 {
				runs.Add(uint32(run.ID))
			}
		}
		return runs
	})
}

// extend scans those of the runs that have not been scanned yet.
func (s *Service) extend(ctx context.Context, scan *patternScan, runs *roaring.Bitmap) error {
	unread := roaring.AndNot(runs, scan.scanned)
	if unread.IsEmpty() {
		return nil
	}
	ids := convert(unread.ToArray(), func(id uint32) history.RunID { return history.RunID(id) })
	hits, err := s.store.MatchFailures(ctx, ids, scan.pattern)
	if err != nil {
		return err
	}
	for _, hit := range hits {
		scan.hits[hit.Run()] = append(scan.hits[hit.Run()], hit)
	}
	scan.scanned.Or(unread)
	return nil
}

// failuresIn returns the counted failures that the pattern matched.
func (scan *patternScan) failuresIn(snapshot *history.Snapshot) (failures []*history.Failure) {
	for _, run := range snapshot.Runs {
		for _, id := range scan.hits[run.ID] {
			if failure := snapshot.Failure(id); failure != nil && failure.Counted() {
				failures = append(failures, failure)
			}
		}
	}
	return failures
}
