package triage

import (
	"sync"
	"sync/atomic"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/classify/signature"
	"github.com/flotsam-ci/flotsam/internal/parse/junit"
)

// maxCatalogBytes bounds a catalog. Once it is full, later runs get a new one.
const maxCatalogBytes = 48 << 20

// spelling is a test as one report names it.
type spelling struct {
	name string
	test ci.Test
}

// testNumber counts a catalog's tests from 1, so that a run can index a slice by test.
type testNumber int32

// entry has at hand all that counting a pass needs, since a spelling is seldom in the processor's cache.
type entry struct {
	spelling *spelling
	// test is the spelling's. Even taking its address would read the spelling.
	test   *ci.Test
	number testNumber
	// nameBytes is the length of the name and the scope.
	nameBytes uint16
	nameless  bool
}

// catalog remembers the identity behind each spelling. Runs repeat the same
// tests, so most cases need no decoding and no allocation.
type catalog struct {
	mu      sync.RWMutex
	entries map[uint64]entry
	numbers map[ci.TestKey]testNumber
	bytes   int
}

// catalogs holds the catalog for the next run. A run keeps to one, so that its numbers hold.
type catalogs struct{ current atomic.Pointer[catalog] }

func (c *catalogs) open() *catalog {
	for {
		current := c.current.Load()
		if current != nil && current.size() <= maxCatalogBytes {
			return current
		}
		c.current.CompareAndSwap(current, &catalog{entries: map[uint64]entry{}, numbers: map[ci.TestKey]testNumber{}})
	}
}

func (c *catalog) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.bytes
}

// number returns zero for a test that no report has listed.
func (c *catalog) number(test ci.TestKey) testNumber {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.numbers[test]
}

// identify returns a case's test. It gives a new test a number only with add.
func (c *catalog) identify(testCase *junit.Case, add bool) entry {
	hash := testCase.Spelling()
	c.mu.RLock()
	known := c.entries[hash]
	c.mu.RUnlock()
	if known.spelling != nil {
		return known
	}
	class, name := testCase.Names()
	test := signature.Identify(testCase.Suite, class, name)
	known = entry{spelling: &spelling{name, test}, nameBytes: uint16(len(name) + len(test.Scope)), nameless: name == ""}
	known.test = &known.spelling.test

	const overhead = 160
	c.mu.Lock()
	defer c.mu.Unlock()
	if known.number = c.numbers[test.Key]; known.number == 0 && add {
		known.number = testNumber(len(c.numbers) + 1)
		c.numbers[test.Key] = known.number
	}
	if known.number != 0 && c.bytes <= maxCatalogBytes {
		c.entries[hash] = known
		c.bytes += overhead + len(class) + 2*len(name)
	}
	return known
}
