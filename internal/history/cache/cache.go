// Package cache keeps computed values within a budget.
package cache

import (
	"container/list"
	"sync"
)

// Cache drops the values that were not asked for longest once their weights pass
// its budget. It keeps the newest whatever it weighs. It is safe for concurrent use.
type Cache[Key comparable, Value any] struct {
	budget int

	mu      sync.Mutex
	entries map[Key]*entry[Key, Value]
	// weighed lists the entries that can be dropped, the one asked for last first.
	weighed list.List
	weight  int
}

type entry[Key comparable, Value any] struct {
	key   Key
	stamp uint64
	// weight and place belong to the cache's lock.
	weight int
	place  *list.Element

	computing sync.Mutex
	done      bool
	value     Value
}

// New returns an empty cache.
func New[Key comparable, Value any](budget int) *Cache[Key, Value] {
	return &Cache[Key, Value]{budget: budget, entries: map[Key]*entry[Key, Value]{}}
}

// Get returns a key's value, computing it once however many ask at the same time.
// The stamp names what the value is computed from: one under another stamp is replaced.
// A value of weight 0 is never dropped, and an error is not kept.
func (c *Cache[Key, Value]) Get(key Key, stamp uint64, compute func() (value Value, weight int, err error)) (Value, error) {
	e := c.find(key, stamp)
	e.computing.Lock()
	defer e.computing.Unlock()
	if e.done {
		return e.value, nil
	}
	value, weight, err := compute()
	e.value, e.done = value, err == nil

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.entries[key] != e:
	case err != nil:
		c.drop(e)
	case weight > 0:
		e.weight, e.place, c.weight = weight, c.weighed.PushFront(e), c.weight+weight
		c.shrink(c.budget, 1)
	}
	return value, err
}

// Shrink drops values until the rest weigh no more than a weight, and returns what those weighed.
func (c *Cache[Key, Value]) Shrink(weight int) (dropped int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.weight
	c.shrink(weight, 0)
	return before - c.weight
}

func (c *Cache[Key, Value]) shrink(weight, keep int) {
	for c.weight > weight && c.weighed.Len() > keep {
		c.drop(c.weighed.Back().Value.(*entry[Key, Value]))
	}
}

// Peek returns a key's value if it is there under the stamp, and weighs anything.
func (c *Cache[Key, Value]) Peek(key Key, stamp uint64) (value Value, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil && e.stamp == stamp && e.place != nil {
		c.weighed.MoveToFront(e.place)
		return e.value, true
	}
	return value, false
}

func (c *Cache[Key, Value]) find(key Key, stamp uint64) *entry[Key, Value] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e != nil && e.stamp != stamp {
		c.drop(e)
		e = nil
	}
	if e == nil {
		e = &entry[Key, Value]{key: key, stamp: stamp}
		c.entries[key] = e
	} else if e.place != nil {
		c.weighed.MoveToFront(e.place)
	}
	return e
}

func (c *Cache[Key, Value]) drop(e *entry[Key, Value]) {
	if delete(c.entries, e.key); e.place != nil {
		c.weighed.Remove(e.place)
		c.weight -= e.weight
	}
}
