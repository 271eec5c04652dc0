// Package rig builds Flotsam's programs and runs them, for the soak test and the benchmark.
package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Build compiles ingest and server into dir. The working directory must be the checkout.
func Build(ctx context.Context, dir string) error {
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", dir, "./cmd/ingest", "./cmd/server").CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w: %s", err, output)
	}
	return nil
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}

// Process is a program whose output is added to the file Log. It can be started again once it has ended.
type Process struct {
	Name, Log string
	// Args starts with the program's path. Env is its whole environment.
	Args, Env []string

	cmd *exec.Cmd
}

// Start does not wait for the program to be ready.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = &exec.Cmd{Path: p.Args[0], Args: p.Args, Env: p.Env, Stdout: log, Stderr: log}
	return p.cmd.Start()
}

// PID returns the id of a process that was started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Wait returns the CPU time that the program used, once it has ended by itself
// or, where the context ends first, by being told to.
func (p *Process) Wait(ctx context.Context) (time.Duration, error) {
	defer context.AfterFunc(ctx, p.terminate)()
	if err := p.cmd.Wait(); err != nil {
		return 0, fmt.Errorf("%s: %w", p.Name, err)
	}
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), nil
}

func (p *Process) terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Waiting tells how it ended.
}

// Kill fails if the process had already ended by itself.
func (p *Process) Kill() error {
	_ = p.cmd.Process.Kill() // Waiting tells how it ended.
	err := p.cmd.Wait()
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		return fmt.Errorf("%s ended by itself: %w", p.Name, err)
	}
	return nil
}

// Stop fails unless the process drains and exits cleanly.
func (p *Process) Stop() error {
	if p.cmd == nil || p.cmd.Process == nil || p.cmd.ProcessState != nil {
		return nil
	}
	p.terminate()
	defer time.AfterFunc(30*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("stopping %s: %w", p.Name, err)
	}
	return nil
}

// Logged counts a phrase in the process's log.
func (p *Process) Logged(phrase string) int {
	log, _ := os.ReadFile(p.Log)
	return bytes.Count(log, []byte(phrase))
}
