package query

import (
	"context"
	"errors"
)

var PatternTime = &patternTime

// Narrow makes every range longer than the live window read its older weeks one at a time.
func (s *Service) Narrow() *Service {
	s.wide = 0
	return s
}

// CountBugs does at once what Follow does in the background.
func (s *Service) CountBugs(ctx context.Context) error {
	v, err := s.view(ctx, 0)
	if err != nil {
		return err
	}
	return v.countBugs(ctx)
}

// StoreOlder does at once what Follow does in the background, for both audiences. Like that, it does not wait for a first edition to be published.
func (s *Service) StoreOlder(ctx context.Context) error {
	next, err := s.load(ctx, 0)
	if err != nil {
		return err
	}
	return errors.Join(s.present(next.edition, false).storeOlder(ctx), s.present(next.edition, true).storeOlder(ctx))
}

// Following makes requests leave to Follow what they would if it ran.
func (s *Service) Following() { s.following.Store(true) }
