package curate

import (
	"context"
	"slices"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/ci/slicex"
	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/history/incident"
	"github.com/flotsam-ci/flotsam/internal/service/query"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// currentIncident refuses an earlier spell of a cause: a split or a merge applies to the spell that is going on.
func (s *Service) currentIncident(ctx context.Context, field string, id incident.ID) (*query.Incident, ci.GroupID, error) {
	found, err := s.q.IncidentRow(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	group, spell, _ := id.Parse()
	if !spell.IsZero() {
		return nil, 0, invalid(field, "that incident is over, and its cause has begun another since")
	}
	return found, group, nil
}

// JoinIncidents makes incidents part of another. Their groups keep their own labels, owners and bugs.
func (s *Service) JoinIncidents(ctx context.Context, by By, ids []incident.ID, into incident.ID) ([]history.Correction, error) {
	target, targetGroup, err := s.currentIncident(ctx, "into", into)
	if err != nil {
		return nil, err
	}
	var named, causes []ci.GroupID
	var drafts []history.Correction
	joined := map[incident.ID]bool{target.ID: true}
	for _, id := range ids {
		part, group, err := s.currentIncident(ctx, "id", id)
		if err != nil {
			return nil, err
		}
		named, causes = append(named, group), append(causes, part.GroupIDs...)
		if !joined[part.ID] {
			joined[part.ID], drafts = true, append(drafts, draft(history.Change{Join: &history.Merge{Group: group, Into: targetGroup}},
				"Merged the incident %s into %s.", quoted(part.Summary), quoted(target.Summary)))
		}
	}
	groups, err := s.selectGroups(ctx, causes)
	if err != nil {
		return nil, err
	}
	return s.correct(ctx, by, by.act("merge incidents", "incidents %v into %s", ids, into), func(e *store.Edit, note string, inForce []history.Correction) ([]history.Correction, error) {
		var earlier []history.Correction
		for _, c := range inForce {
			if c.Join != nil && c.Join.Into == targetGroup && slices.Contains(named, c.Join.Group) {
				earlier = append(earlier, c)
			} else if c.Split != nil {
				earlier = slices.DeleteFunc(earlier, func(join history.Correction) bool {
					return join.Join.Group == c.Split.Group || targetGroup == c.Split.Group
				})
			}
		}
		// The incidents were read before this edit's turn, so they can lack a merge of a moment ago.
		missing := slicex.Filter(drafts, func(wanted history.Correction) bool {
			return !slices.ContainsFunc(earlier, func(c history.Correction) bool { return *c.Join == *wanted.Join && justMade(c) })
		})
		switch {
		case len(missing) == 0 && len(earlier) == 0:
			return nil, invalid("into", "those are one incident already")
		case len(missing) == 0:
			return earlier, nil
		}
		if err := groups.checkCorrections(by, inForce); err != nil {
			return nil, err
		}
		return e.AddCorrections(ctx, by.Actor, note, missing)
	})
}

// SplitIncident takes a group out of its incident, to be one of its own.
func (s *Service) SplitIncident(ctx context.Context, by By, id ci.GroupID) (history.Correction, error) {
	whole, _, err := s.currentIncident(ctx, "group_id", incident.ID(id.String()))
	if err != nil {
		return history.Correction{}, err
	}
	groups, err := s.selectGroups(ctx, []ci.GroupID{id})
	if err != nil {
		return history.Correction{}, err
	}
	rows, err := s.rowsOf(ctx, groups)
	if err != nil {
		return history.Correction{}, err
	}
	id = groups.ids[0]
	return Single(s.correct(ctx, by, by.act("split incident", "group %s from incident %s", id, whole.ID), func(e *store.Edit, note string, inForce []history.Correction) ([]history.Correction, error) {
		alone := len(whole.GroupIDs)+whole.Consequences == 1
		if last := groups.newest(inForce); last != nil && last.Split != nil && (alone || justMade(*last)) {
			return []history.Correction{*last}, nil
		}
		if alone {
			return nil, invalid("group_id", "it is an incident of its own already")
		}
		if err := groups.checkCorrections(by, inForce); err != nil {
			return nil, err
		}
		return e.AddCorrections(ctx, by.Actor, note, []history.Correction{draft(history.Change{Split: &history.Split{Group: id}},
			"Split the cause %s from the incident %s.", quoted(rows[id].Summary), quoted(whole.Summary))})
	}))
}
