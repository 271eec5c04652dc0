package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/flotsam-ci/flotsam/internal/sample"
)

const (
	readersPerServer = 4
	readerPause      = 250 * time.Millisecond
)

var pages = []string{
	"/", "/failures", "/flakes", "/jobs", "/status", "/metrics", "/search?search=deadline",
	"/api/v1/status", "/api/v1/failures", "/api/v1/groups", "/api/v1/tests",
}

func get(ctx context.Context, url string) (body []byte, code int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return body, response.StatusCode, err
}

type readings struct{ good, bad atomic.Int64 }

// keepReading forgives a broken connection only to a server that gets killed.
func (r *readings) keepReading(ctx context.Context, server *process) {
	for ; ; time.Sleep(readerPause) {
		page := pages[rand.IntN(len(pages))]
		switch _, code, err := get(ctx, server.url+page); {
		case ctx.Err() != nil:
			return
		case err == nil && code == http.StatusOK:
			r.good.Add(1)
		case err == nil || server.spared:
			r.bad.Add(1)
			fmt.Fprintf(os.Stderr, "%s answered %s with %d, %v\n", server.Name, page, code, err)
		}
	}
}

type status struct {
	sample.Totals
	Pending  int `json:"pending"`
	SetAside int `json:"set_aside"`
}

func fetchStatus(ctx context.Context, server *process) (got status, err error) {
	body, code, err := get(ctx, server.url+"/api/v1/status")
	if err != nil {
		return got, err
	}
	if code != http.StatusOK {
		return got, fmt.Errorf("status %d: %s", code, body)
	}
	err = json.Unmarshal(body, &got)
	return got, err
}
