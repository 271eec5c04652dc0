package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/flotsam-ci/flotsam/tools/internal/rig"
)

// usage is what a command cost.
type usage struct {
	wall, cpu, postgresCPU time.Duration
	peakBytes              int64
	output                 string
}

func (u usage) allCPU() time.Duration { return u.cpu + u.postgresCPU }

func (u usage) cpuShares() string {
	return fmt.Sprintf("%s, of which Postgres %s", seconds(u.allCPU()), seconds(u.postgresCPU))
}

func (l *lab) path(names ...string) string { return filepath.Join(l.dir, filepath.Join(names...)) }

// start runs a program with nothing of the caller's environment but PATH and HOME.
func (l *lab) start(env []string, args ...string) (*rig.Process, error) {
	name := filepath.Base(args[0])
	log, err := os.CreateTemp(l.dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	log.Close()
	process := &rig.Process{Name: name + " (" + filepath.Base(log.Name()) + ")", Log: log.Name(), Args: args, Env: append(env, "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"))}
	return process, process.Start()
}

// command runs a program to its end.
func (l *lab) command(ctx context.Context, env []string, args ...string) (used usage, err error) {
	began := time.Now()
	process, err := l.start(env, args...)
	if err != nil {
		return used, err
	}
	// The kernel's own figure for a child starts from its parent's size, so it is of no use.
	ended := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(50 * time.Millisecond):
				used.peakBytes = max(used.peakBytes, peakMemory(process))
			}
		}
	})
	used.cpu, err = process.Wait(ctx)
	used.wall = time.Since(began)
	close(ended)
	watcher.Wait()
	output, readErr := os.ReadFile(process.Log)
	used.output = string(output)
	return used, errors.Join(err, readErr)
}

// peakMemory returns the most that a process has had resident, or 0 once it has ended.
func peakMemory(process *rig.Process) int64 {
	proc, err := procfs.NewProc(process.PID())
	if err != nil {
		return 0
	}
	status, _ := proc.NewStatus()
	return int64(status.VmHWM)
}

// ownCPU returns the CPU time that the benchmark spends in work.
func ownCPU(work func() error) (time.Duration, error) {
	spent := func() time.Duration {
		var self syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self) // It fails only on bad arguments.
		return time.Duration(self.Utime.Nano() + self.Stime.Nano())
	}
	before := spent()
	err := work()
	return spent() - before, err
}

// postgresCPU returns the CPU time of an embedded server's processes, those that have ended included.
func postgresCPU(dataDir string) (time.Duration, error) {
	lockFile, err := os.ReadFile(filepath.Join(dataDir, "postgres", "data", "postmaster.pid"))
	if err != nil {
		return 0, err
	}
	firstLine, _, _ := strings.Cut(string(lockFile), "\n")
	postmaster, err := strconv.Atoi(firstLine)
	if err != nil {
		return 0, err
	}
	all, err := procfs.AllProcs()
	const tick = 10 * time.Millisecond
	var spent time.Duration
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && (stat.PID == postmaster || stat.PPID == postmaster) {
			spent += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
	}
	return spent, err
}
