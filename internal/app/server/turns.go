package server

import (
	"net/http"
	"sync"
	"time"
)

// longestTurn is how long a request can keep others waiting. One that takes longer, such as a search, goes on beside them.
const longestTurn = 150 * time.Millisecond

// takeTurns lets so many readers in at once, in the order in which they came. Sharing the cores among all
// would send a request to the back of the queue after each query, and make the heavier pages many times slower.
func takeTurns(atOnce int) func(http.Handler) http.Handler {
	turns := make(chan struct{}, atOnce)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				select {
				case turns <- struct{}{}:
				case <-r.Context().Done():
					return
				}
				end := sync.OnceFunc(func() { <-turns })
				defer end()
				defer time.AfterFunc(longestTurn, end).Stop()
			}
			next.ServeHTTP(w, r)
		})
	}
}
