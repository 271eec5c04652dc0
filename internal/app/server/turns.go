package server

import (
	"context"
	"net/http"
	"runtime"
	"sync"
	"time"
)

// longestTurn is how long a request can keep others waiting. One that takes longer, such as a search, goes on beside them.
const longestTurn = 150 * time.Millisecond

// Turns lets a few readers in at once, in the order in which they came. Sharing the cores among all would
// send a request to the back of the queue after each query, and make the heavier pages many times slower.
type Turns struct {
	taken chan struct{}
	// behind is held by the one piece of background work that is in the queue.
	behind chan struct{}
}

func newTurns(atOnce int) *Turns {
	return &Turns{taken: make(chan struct{}, atOnce), behind: make(chan struct{}, 1)}
}

// NewTurns returns enough to keep the cores busy, since a reader waits for the database about half of the time.
func NewTurns() *Turns { return newTurns(2*runtime.GOMAXPROCS(0) + 1) }

func take(ctx context.Context, tokens chan struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// GiveWay returns once the readers that are waiting have had their turns. Background
// work that calls it before each step counts as one reader, however many workers it has.
func (t *Turns) GiveWay(ctx context.Context) {
	if !take(ctx, t.behind) {
		return
	}
	if take(ctx, t.taken) {
		<-t.taken
	}
	<-t.behind
}

func (t *Turns) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if !take(r.Context(), t.taken) {
				return
			}
			end := sync.OnceFunc(func() { <-t.taken })
			defer end()
			defer time.AfterFunc(longestTurn, end).Stop()
		}
		next.ServeHTTP(w, r)
	})
}
