package query

import (
	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/cache"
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

// knownBug is a bug with its state.
type knownBug struct {
	*history.Bug
	state *bugState
}

func (b knownBug) link() BugLink {
	fix := b.state.Progress.State
	return BugLink{
		ID: b.ID, URL: b.URL, Title: b.Title,
		Fixed: b.Fixed(), Recurred: fix == history.Recurred, Verified: fix == history.Verified && !b.state.StillFailing,
	}
}

// bugBoard is every bug that an audience may see, with its state. It points into no snapshot.
type bugBoard struct {
	boardParts
	// uncounted is the number of bugs whose older days are still to be counted.
	uncounted int

	*bugLinks

	// clues is filled on first use, under the lock of the clueCache.
	clues []bugClues
	// likely holds LikelyBugs' answers, by the groups' examples.
	likely *cache.Cache[reading, []LikelyBug]
}

// maxLikelyKept is more than the groups that people have open at one time.
const maxLikelyKept = 128

// bugLinks is the part of a board that no correction but a merge changes.
type bugLinks struct {
	// bugs has the newest first. The maps hold places in it.
	bugs      []knownBug
	byID      map[int64]int
	byAddress map[string]int
	byGroup   map[ci.GroupID]groupBugs
}

// boardParts is what a board is put together from.
type boardParts struct {
	list    *bugList
	states  *bugStates
	pasts   *pasts
	overlay *history.Overlay
	older   stamp
	// members is their board, on the public's.
	members *bugBoard
}

// newBoard reuses what it can of the board before, if any.
func newBoard(last *bugBoard, parts boardParts, bugs []*history.Bug, uncounted int) *bugBoard {
	b, groups := &bugBoard{boardParts: parts, uncounted: uncounted, likely: cache.New[reading, []LikelyBug](maxLikelyKept)}, 0
	if last != nil {
		if last.list == parts.list && last.states == parts.states && last.members == parts.members && last.overlay.MergesAlike(parts.overlay) {
			b.bugLinks = last.bugLinks
			return b
		}
		groups = len(last.byGroup)
	}
	b.bugLinks = &bugLinks{byID: make(map[int64]int, len(bugs)), byAddress: make(map[string]int, len(bugs)), byGroup: make(map[ci.GroupID]groupBugs, groups)}
	for _, filed := range bugs {
		state := parts.states.ByID[filed.ID]
		if state == nil || state.Of != parts.list.stamps[filed.ID] {
			state = uncountedState(filed)
		}
		// The title and the match of a bug whose failures are all private quote those.
		if parts.members != nil && state.Failures == 0 {
			if whole, known := parts.members.find(filed.ID); !known || whole.state.Failures > 0 || whole.state.Counting {
				continue
			}
		}
		at := len(b.bugs)
		b.bugs, b.byID[filed.ID], b.byAddress[history.BugAddress(filed.URL)] = append(b.bugs, knownBug{filed, state}), at, at
		for _, id := range state.Causes {
			// A state can be older than a merge.
			id = parts.overlay.CurrentGroup(id)
			if of := b.byGroup[id]; len(of.places) == 0 || of.places[len(of.places)-1] != int32(at) {
				b.byGroup[id] = groupBugs{append(of.places, int32(at)), of.fixes | fixesIn(b.linkFor(id, int32(at)))}
			}
		}
	}
	return b
}

func (b *bugBoard) find(id int64) (knownBug, bool) {
	at, known := b.byID[id]
	if !known {
		return knownBug{}, false
	}
	return b.bugs[at], true
}

// groupBugs is the known bugs of one group, newest first.
type groupBugs struct {
	places []int32
	fixes  fixes
}

// fixes says what is true of at least one of a cause's bugs. It is 0 where there is none.
type fixes uint8

const (
	someBug fixes = 1 << iota
	someOpen
	someRecurred
	someUnverified
)

func fixesIn(bug BugLink) fixes {
	switch {
	case !bug.Fixed:
		return someBug | someUnverified | someOpen
	case bug.Recurred:
		return someBug | someUnverified | someRecurred
	case !bug.Verified:
		return someBug | someUnverified
	}
	return someBug
}

// recurred reports whether a cause is back and every bug of it is marked as fixed, so that nobody is on it.
func (f fixes) recurred() bool { return f&(someRecurred|someOpen) == someRecurred }

// verified reports whether a cause has bugs, and the fix of each is verified.
func (f fixes) verified() bool { return f == someBug }

func (b *bugBoard) fixesOf(id ci.GroupID) fixes { return b.byGroup[id].fixes }

func (b *bugBoard) linksOf(id ci.GroupID) []BugLink {
	return slicex.Map(b.byGroup[id].places, func(at int32) BugLink { return b.linkFor(id, at) })
}

func (b *bugBoard) linkFor(id ci.GroupID, at int32) BugLink {
	link := b.bugs[at].link()
	// A fix that was verified before a merge says nothing of the cause that was merged in.
	link.Verified = link.Verified && !b.overlay.MergedAt(id).After(b.bugs[at].UpdatedAt)
	return link
}
