package program

import (
	"os"
	"testing"

	"github.com/prometheus/procfs"
)

func TestEveryThreadYields(t *testing.T) {
	YieldCores()
	threads, err := procfs.AllThreads(os.Getpid())
	if err != nil || len(threads) < 2 {
		t.Fatalf("%d threads, %v", len(threads), err)
	}
	for _, thread := range threads {
		if stat, err := thread.Stat(); err != nil || stat.Nice < background {
			t.Errorf("thread %d has niceness %d, %v", thread.PID, stat.Nice, err)
		}
	}
}
