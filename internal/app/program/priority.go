package program

import (
	"os"
	"strconv"
	"syscall"
)

// background is the niceness that nice(1) gives by default.
const background = 10

// YieldCores lets a server on the same machine have the cores first. With idle cores it changes nothing.
// Child processes inherit it, so an embedded database must be running by then.
func YieldCores() {
	// Linux keeps a priority for each thread, which new ones inherit. Elsewhere 0 stands for all of them.
	threads, _ := os.ReadDir("/proc/self/task")
	ids := []int{0}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		ids = append(ids, id)
	}
	for _, id := range ids {
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, background) // It fails for a thread that has ended, or yields more already.
	}
}
