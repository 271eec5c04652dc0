package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/flotsam-ci/flotsam/tools/internal/rig"
)

// process is an ingester or a server.
type process struct {
	rig.Process
	// url is set for a server.
	url string
	// spared is never killed, so that its memory can be watched from start to end.
	spared bool
}

// plan returns the processes, with the spared ones last, so that one of the others polls first.
func plan(dir, bucket, database string) (processes []*process, err error) {
	for _, name := range []string{"ingest-1", "ingest-2", "server-1", "server-2", "ingest-3"} {
		p := &process{Process: rig.Process{Name: name, Log: filepath.Join(dir, name+".log")}, spared: name == "server-2" || name == "ingest-3"}
		p.Env = []string{"DATABASE_URL=" + database}
		p.Args = []string{filepath.Join(dir, "ingest"), "watch", bucket, "--poll=1s"}
		if strings.HasPrefix(name, "server") {
			address, err := rig.FreeAddress()
			if err != nil {
				return nil, err
			}
			p.Args, p.url = []string{filepath.Join(dir, "server"), "--listen=" + address}, "http://"+address
		}
		processes = append(processes, p)
	}
	return processes, nil
}

func (p *process) residentMB() int {
	output, _ := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.PID())).Output()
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
		if fmt.Fprint(table, "\t", p.Name); p.spared {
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
