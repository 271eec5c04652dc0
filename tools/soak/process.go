package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// process is an ingester or a server.
type process struct {
	name, log string
	args, env []string
	// url is set for a server.
	url string
	// spared is never killed, so that its memory can be watched from start to end.
	spared bool
	cmd    *exec.Cmd
}

// plan returns the processes, with the spared ones last, so that one of the others polls first.
func plan(dir, bucket, database string) (processes []*process, err error) {
	for _, name := range []string{"ingest-1", "ingest-2", "server-1", "server-2", "ingest-3"} {
		p := &process{name: name, log: filepath.Join(dir, name+".log"), spared: name == "server-2" || name == "ingest-3"}
		p.env = []string{"DATABASE_URL=" + database}
		p.args = []string{filepath.Join(dir, "ingest"), "watch", bucket, "--poll=1s"}
		if strings.HasPrefix(name, "server") {
			free, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			free.Close()
			p.args, p.url = []string{filepath.Join(dir, "server"), "--listen=" + free.Addr().String()}, "http://"+free.Addr().String()
		}
		processes = append(processes, p)
	}
	return processes, nil
}

func (p *process) start() error {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = &exec.Cmd{Path: p.args[0], Args: p.args, Env: p.env, Stdout: log, Stderr: log}
	return p.cmd.Start()
}

// kill fails if the process had already ended by itself.
func (p *process) kill() error {
	_ = p.cmd.Process.Kill() // Wait tells how it ended.
	err := p.cmd.Wait()
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		return fmt.Errorf("%s ended by itself: %w", p.name, err)
	}
	return nil
}

// stop fails unless the process drains and exits cleanly.
func (p *process) stop() error {
	if p.cmd == nil || p.cmd.Process == nil || p.cmd.ProcessState != nil {
		return nil
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Wait tells how it ended.
	defer time.AfterFunc(30*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("stopping %s: %w", p.name, err)
	}
	return nil
}

// logged counts a phrase in the process's log.
func (p *process) logged(phrase string) int {
	log, _ := os.ReadFile(p.log)
	return bytes.Count(log, []byte(phrase))
}

func (p *process) residentMB() int {
	output, _ := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
	kilobytes, _ := strconv.Atoi(string(bytes.TrimSpace(output)))
	return kilobytes >> 10
}

type memorySample struct {
	at   time.Duration
	runs int
	// megabytes has an entry for each process.
	megabytes []int
}

type memoryTable []memorySample

func (m *memoryTable) sample(processes []*process, at time.Duration, runs int) {
	sample := memorySample{at: at.Round(time.Second), runs: runs}
	for _, p := range processes {
		sample.megabytes = append(sample.megabytes, p.residentMB())
	}
	*m = append(*m, sample)
	fmt.Fprintf(os.Stderr, "%s: %d runs written\n", sample.at, runs)
}

// print shows the highest sample of each process in each sixth of the time.
func (m memoryTable) print(processes []*process) {
	const rows = 6
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "Resident MB until\truns")
	for _, p := range processes {
		if fmt.Fprint(table, "\t", p.name); p.spared {
			fmt.Fprint(table, " (never killed)")
		}
	}
	for samples := range slices.Chunk(m, (len(m)+rows-1)/rows) {
		last := samples[len(samples)-1]
		fmt.Fprintf(table, "\n%s\t%d", last.at, last.runs)
		for i := range processes {
			highest := 0
			for _, sample := range samples {
				highest = max(highest, sample.megabytes[i])
			}
			fmt.Fprint(table, "\t", highest)
		}
	}
	fmt.Fprintln(table)
	table.Flush()
}
