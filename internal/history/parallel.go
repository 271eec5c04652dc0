package history

import (
	"runtime"
	"sync/atomic"
)

// InParts shares the numbers from 0 up to n among the cores, so many at a time. Each core first
// calls start, which can set buffers aside, and then what that returns for each of its numbers.
func InParts(n, atOnce int, start func() func(i int)) {
	var next atomic.Int64
	work := func() {
		each := start()
		for from := 0; from < n; {
			from = int(next.Add(int64(atOnce))) - atOnce
			for i := from; i < min(from+atOnce, n); i++ {
				each(i)
			}
		}
	}
	// More goroutines than cores would make every other request queue behind them.
	others := min(runtime.GOMAXPROCS(0)-1, (n-1)/atOnce)
	ended := make(chan any, max(0, others))
	for range others {
		go func() {
			// The caller takes a panic over, since it would end a server here.
			defer func() { ended <- recover() }()
			work()
		}()
	}
	work()
	for range others {
		if failure := <-ended; failure != nil {
			panic(failure)
		}
	}
}

// Together runs some functions on as many cores.
func Together(work ...func()) { Each(len(work), 1, func(i int) { work[i]() }) }

// Each is InParts for work that needs no buffers.
func Each(n, atOnce int, each func(i int)) { InParts(n, atOnce, func() func(int) { return each }) }
