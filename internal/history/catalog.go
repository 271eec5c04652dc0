package history

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/flotsam-ci/flotsam/internal/classify/signature"
)

// Catalog is an immutable list of some stored tests. It numbers them from 1, since
// their ids can lie far apart. Its zero value is empty.
type Catalog struct {
	tests []*Test
	// sigs repeats each test's, by its number, for passes over many failures.
	sigs []string
	// numbers holds each id's number, in pages of which most may be missing.
	numbers []*[catalogPage]int32
	// byName returns the tests in the order of their names, and then of their scopes.
	byName func() []*Test
}

const catalogPage = 1024

// With returns the catalog extended by tests that it does not hold.
func (c Catalog) With(tests []Test) Catalog {
	if len(tests) == 0 {
		return c
	}
	all := slices.Clone(c.tests)
	for _, test := range tests {
		test.SIG = unique.Make(signature.SIG(test.Name)).Value()
		all = append(all, &test)
	}
	slices.SortFunc(all, func(a, b *Test) int { return cmp.Compare(a.ID, b.ID) })
	return newCatalog(all)
}

// Only returns the catalog without the tests that are not among the ids.
func (c Catalog) Only(ids *roaring.Bitmap) Catalog {
	kept := make([]*Test, 0, min(len(c.tests), int(ids.GetCardinality())))
	for id := range roaring.Values(ids) {
		if number := c.Number(TestID(id)); number > 0 {
			kept = append(kept, c.Numbered(int(number)))
		}
	}
	if len(kept) == len(c.tests) {
		return c
	}
	return newCatalog(kept)
}

func newCatalog(tests []*Test) Catalog {
	c := Catalog{tests: tests, sigs: make([]string, len(tests)+1), byName: sync.OnceValue(func() []*Test {
		byName := slices.Clone(tests)
		slices.SortFunc(byName, func(a, b *Test) int {
			if order := strings.Compare(a.Name, b.Name); order != 0 {
				return order
			}
			return strings.Compare(a.Scope, b.Scope)
		})
		return byName
	})}
	for i, test := range tests {
		page := int(test.ID / catalogPage)
		if page >= len(c.numbers) {
			c.numbers = append(c.numbers, make([]*[catalogPage]int32, page+1-len(c.numbers))...)
			c.numbers[page] = new([catalogPage]int32)
		}
		c.numbers[page][test.ID%catalogPage], c.sigs[i+1] = int32(i+1), test.SIG
	}
	return c
}

// Len returns the number of tests.
func (c *Catalog) Len() int { return len(c.tests) }

// Number returns a test's number, from 1 to Len, or 0 for a test that is not listed.
func (c *Catalog) Number(id TestID) int32 {
	if page := int(id / catalogPage); page < len(c.numbers) && c.numbers[page] != nil {
		return c.numbers[page][id%catalogPage]
	}
	return 0
}

// Numbered returns the test with a number from 1 to Len.
func (c *Catalog) Numbered(number int) *Test { return c.tests[number-1] }

// Test returns the test with this id, or nil. Id 0 gives a nameless test, which
// stands in the failures of expired runs for any test that retention took too.
func (c *Catalog) Test(id TestID) *Test {
	if number := c.Number(id); number > 0 {
		return c.Numbered(int(number))
	} else if id == 0 {
		return &nameless
	}
	return nil
}

var nameless Test

// ByName returns the tests in the order of their names. Callers must not change it.
func (c *Catalog) ByName() []*Test {
	if c.byName == nil {
		return nil
	}
	return c.byName()
}

// Named returns the tests with this undecorated name, renames aside.
func (c *Catalog) Named(name string) (ids []TestID) {
	tests := c.ByName()
	at, _ := slices.BinarySearchFunc(tests, name, func(test *Test, name string) int { return strings.Compare(test.Name, name) })
	for ; at < len(tests) && tests[at].Name == name; at++ {
		ids = append(ids, tests[at].ID)
	}
	return ids
}
