package query

import (
	"context"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store"
)

// maxHeadlines bounds those that one edition keeps, each about 400 bytes.
const maxHeadlines = 8192

// headlines returns the headline of each failure that exists. Each takes a page of text to read, and most readers see the same rows.
func (s *Service) headlines(ctx context.Context, ids []history.FailureID) (map[history.FailureID]store.Headline, error) {
	kept, found := s.current.Load().headlines, make(map[history.FailureID]store.Headline, len(ids))
	var missing []history.FailureID
	for _, id := range ids {
		if headline, known := kept.Get(id); known {
			found[id] = headline
		} else {
			missing = append(missing, id)
		}
	}
	read, err := s.store.Headlines(ctx, missing)
	for id, headline := range read {
		// They may be parts of a whole page.
		found[id] = store.Headline{Name: strings.Clone(headline.Name), Summary: strings.Clone(headline.Summary)}
		kept.Add(id, found[id])
	}
	return found, err
}
