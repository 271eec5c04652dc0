package cache_test

import (
	"errors"
	"testing"

	"github.com/flotsam-ci/flotsam/internal/history/cache"
)

func TestWhatIsComputedAgain(t *testing.T) {
	c, computed := cache.New[string, string](10), ""
	get := func(key string, stamp uint64, weight int, err error) {
		_, _ = c.Get(key, stamp, func() (string, int, error) {
			computed += key
			return key, weight, err
		})
	}
	get("p", 1, 0, nil)
	get("a", 1, 4, nil)
	get("b", 1, 4, nil)
	get("a", 1, 4, nil)
	get("c", 1, 4, nil) // b goes, since a was asked for after it
	get("a", 1, 4, nil)
	get("b", 1, 4, nil)
	get("b", 2, 4, nil)
	get("e", 1, 1, errors.New("lost"))
	get("e", 1, 99, nil)
	get("e", 1, 99, nil)
	get("p", 1, 0, nil)
	if want := "pabcbbee"; computed != want {
		t.Errorf("computed %s, want %s", computed, want)
	}
}

func TestShrinkingDropsWhatWasAskedForLongestAgo(t *testing.T) {
	c := cache.New[int, int](10)
	for key := range 3 {
		_, _ = c.Get(key, 0, func() (int, int, error) { return key, 3, nil })
	}
	c.Peek(0, 0)
	dropped := c.Shrink(4)
	if _, kept := c.Peek(0, 0); dropped != 6 || !kept || c.Shrink(-1) != 3 {
		t.Errorf("dropped %d; kept the last asked for: %v", dropped, kept)
	}
}
