package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// request is a call to the server. Its line, which may end in a remark, and its body may name subjects in braces.
type request struct {
	line, body, contentType string
	// holds is text that the answer must have.
	holds string
	// makes names the subject that the answer's id becomes.
	makes string
	// lens sends it to the lens's port.
	lens bool
}

// toolCall calls a tool of the Model Context Protocol.
func toolCall(name, arguments string) request {
	return request{
		line: "POST /mcp (" + name + ")", holds: `"result":{"content"`,
		body: `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "` + name + `", "arguments": ` + arguments + `}}`,
	}
}

func gets(prefix string, paths ...string) (requests []request) {
	for _, path := range paths {
		requests = append(requests, request{line: "GET " + prefix + path})
	}
	return requests
}

// since returns the request for a range of so many days.
func (r request) since(days int) request {
	separator := "?"
	if strings.Contains(r.line, "?") {
		separator = "&"
	}
	r.line += fmt.Sprintf("%ssince=%dd", separator, days)
	return r
}

// To time a new route, add it to one of the lists below. A subject that it needs
// goes into firstOfList, or into findSubjects.

// firstOfList names subjects that are the id of the first item in an answer of the API.
var firstOfList = map[string]string{"incident": "/incidents"}

// ranged are the reads that take since. They are timed on the default window, and over all days.
var ranged = slices.Concat(
	gets("", "/", "/?queue=infra", "/?sig=sig-node", "/?platform=aws", "/failures", "/failures?label=infra_timeout",
		"/groups/{group}", "/groups/{group}/report", "/jobs", "/jobs?platform=aws", "/jobs/{job}", "/runs",
		"/incidents/{incident}", "/incidents/{incident}/report", "/payloads", "/flakes", "/tests", "/tests?q=volume+resize", "/tests/{test}"),
	gets("/api/v1", "/shift", "/incidents", "/incidents/{incident}", "/payloads", "/outages", "/groups", "/groups/{group}",
		"/failures", "/failures?limit=500", "/failures?group_id={group}", "/failures?test_id={test}", "/runs", "/jobs", "/grid?job={job}",
		"/tests", "/tests?state=flaky", "/flakes", "/tests/{test}", "/tests/{test}/runs", "/bugs/{bug}/failures"),
)

// No totals are stored for these filters. Those of unsummed narrow the runs, and those of everyRun don't.
var (
	unsummed = gets("", "/tests?platform=aws", "/?platform=aws&sig=sig-node", "/api/v1/groups?job={job}")
	everyRun = gets("", "/api/v1/groups?label=infra_timeout")
)

// reads are all the requests that change nothing and search no text.
var reads = slices.Concat(ranged,
	gets("", "/?since=2d&platform=aws", "/?until={long-ago}", "/failures/{failure}", "/failures/{failure}/texts/output", "/runs/{run}", "/runs/{run}/log",
		"/view/gs/sample-ci/{path}", "/job-history/gs/sample-ci/pr-logs/directory/{job}", "/bugs", "/bugs/{bug}", "/bugs/new", "/bugs/{bug}/edit",
		"/compare", "/compare/cell?owner=sig-node&platform=aws", "/payloads/{payload}", "/rules", "/rules/new?failure={failure}", "/find?q={job}", "/find?q={build}", "/explain", "/handoff", "/corrections", "/status", "/actions/bug?group={group}", "/metrics"),
	gets("/api/v1", "/status", "/choices", "/groups/{group}/likely-bugs", "/failures/{failure}", "/failures/{failure}/output",
		"/runs/{run}", "/runs/{run}/causes", "/runs/{run}/children", "/compare", "/compare/cell?owner=sig-node&platform=aws", "/payloads/{payload}", "/rules", "/failures/{failure}/rule", "/runs/{run}/build-log", "/set-aside", "/pulls/{repo}/{pull}", "/flakes?since=7d",
		"/bugs", "/bugs/{bug}", "/bugs/{bug}/report", "/bugs/{bug}/badge.svg",
		"/bugs/by-url?url={url}", "/bugs/by-url/report?url={url}", "/bugs/by-url/badge.svg?url={url}",
		"/handoffs", "/handoffs/draft", "/corrections", "/webhooks", "/tokens", "/audit", "/openapi.json", "/docs"),
	[]request{
		// The page of a pull request judges it and writes the bot's comment.
		{line: "GET /pulls/{repo}/{pull}", holds: "| Verdict |"},
		{line: "POST /api/v1/bugs/lookup", body: `{"urls": ["{url}"]}`, holds: "still_failing"},
		{line: "POST /api/v1/explain", body: "{paste}", contentType: "text/plain", holds: "placement_bug"},
		{line: "POST / (the lens)", lens: true, body: `{"action": "initial", "ArtifactSource": "gs/sample-ci/{path}"}`, holds: "/failures/"},
		toolCall("shift", `{}`), toolCall("incident", `{"id": "{incident}"}`), toolCall("run", `{"run": "{path}"}`),
		toolCall("pull_request", `{"repo": "{repo}", "number": {pull}}`), toolCall("test_history", `{"name": "{name}"}`),
		toolCall("bug", `{"bug": "{url}"}`), toolCall("explain", `{"log": "panic: assignment to entry in nil map"}`),
	},
)

const patternBug = `{"url": "{url}-{serial}", "title": "Probes", "match": {"pattern": "timed out waiting for the \\w+"}}`

const teamRule = `{"id": "lab", "label": "infra_error", "pattern": "snapshots that resize the probe", "summary": "The lab."}`

// lastWrites come after all else, since they change the counts or start work on every stored run.
var lastWrites = []request{
	{line: "DELETE /api/v1/runs/{run}"},
	{line: "POST /api/v1/rules", body: teamRule},
	{line: "DELETE /api/v1/rules/1"},
	{line: "POST /api/v1/rules/1/restore"},
	{line: "DELETE /api/v1/rules/1"},
}

// searches are the other requests that read stored text.
var searches = slices.Concat(
	gets("", "/find?q=snapshots+that+resize+the+probe", "/search?maxAge=336h&type=junit&search=snapshots+that+resize+the+probe",
		"/v2/search?maxAge=336h&type=all&search=snapshots+that+resize+the+probe"),
	[]request{
		toolCall("search", `{"pattern": "snapshots that resize the probe"}`),
		{line: "POST /api/v1/rules/preview", body: teamRule},
		{line: "POST /api/v1/bugs/preview", body: patternBug, holds: `"still_failing":true`},
		{line: "POST /api/v1/bugs", body: patternBug, makes: "new-bug"},
		{line: "DELETE /api/v1/bugs/{new-bug}"},
	},
)

// upload adds a run.
var upload = request{
	line: "POST /api/v1/runs?job=uploaded&build_id={serial}&result=failure", contentType: "application/xml",
	body: `<testsuite name="unit"><testcase name="TestSum"><failure>sum_test.go:9: got 3, want 4</failure></testcase></testsuite>`,
}

// writes is a script that makes each change and takes most of them back.
var writes = []request{
	{line: "PUT /api/v1/groups/{group}/owner", body: `{"owner": "build-cop"}`},
	{line: "DELETE /api/v1/groups/{group}/owner"},
	{line: "PUT /api/v1/groups/{group}/snooze", body: `{"until": "{tomorrow}"}`},
	{line: "DELETE /api/v1/groups/{group}/snooze"},
	{line: "POST /api/v1/handoffs", body: `{"on_duty": "build-cop"}`},
	{line: "POST /api/v1/failures/{failure}/label", body: `{"label": "unclassified"}`, makes: "correction"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/groups/{group}/label", body: `{"label": "unclassified"}`, makes: "correction"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/groups/{other-group}/merge", body: `{"into": "{group}"}`, makes: "correction"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/incidents/{other-group}/merge", body: `{"into": "{group}"}`, makes: "correction"},
	{line: "POST /api/v1/groups/{other-group}/split", body: `{}`, makes: "split"},
	{line: "DELETE /api/v1/corrections/{split}"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/aliases", body: `{"old": "{other-name}", "new": "{name}"}`, makes: "correction"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/outages", body: `{"start": "{yesterday}", "end": "{now}"}`, makes: "correction"},
	{line: "DELETE /api/v1/corrections/{correction}"},
	{line: "POST /api/v1/groups/{group}/bugs", body: `{"url": "{url}-{serial}"}`, makes: "new-bug"},
	{line: "PATCH /api/v1/bugs/{new-bug}", body: `{"fixed_at": "{yesterday}"}`},
	{line: "DELETE /api/v1/bugs/{new-bug}"},
	{line: "PATCH /api/v1/bugs/by-url?url={url}", body: `{"title": "Title {serial}"}`},
	{line: "POST /api/v1/tokens", body: `{"name": "token-{serial}", "scope": "read"}`, makes: "token"},
	{line: "DELETE /api/v1/tokens/{token}"},
	{line: "POST /api/v1/webhooks", body: `{"url": "{server}/healthz"}`, makes: "webhook"},
	{line: "POST /api/v1/webhooks/{webhook}/ping"},
	{line: "DELETE /api/v1/webhooks/{webhook}"},
	{line: "POST /api/v1/set-aside/retry"},
	upload,
}

// subjects are the values of the names in braces.
type subjects map[string]string

var placeholder = regexp.MustCompile(`\{[a-z_-]+\}`)

func (s subjects) fill(r request) request {
	value := func(name string) string { return s[strings.Trim(name, "{}")] }
	r.line, r.body = placeholder.ReplaceAllStringFunc(r.line, value), placeholder.ReplaceAllStringFunc(r.body, value)
	return r
}

// untimed returns the operations of the server's OpenAPI document that it has had no request for.
func untimed(ctx context.Context, s *server, sent []string) (missing []string, err error) {
	document, err := ask[struct {
		Paths map[string]map[string]json.RawMessage
	}](ctx, s, "/openapi.json")
	for path, operations := range document.Paths {
		path = strings.TrimPrefix(path, "/api/v1")
		for method := range operations {
			method = strings.ToUpper(method)
			route := regexp.MustCompile("^" + method + " /api/v1" + placeholder.ReplaceAllString(path, "[^/]+") + `(\?|$)`)
			if !slices.ContainsFunc(sent, route.MatchString) {
				missing = append(missing, "`"+method+" "+path+"`")
			}
		}
	}
	slices.Sort(missing)
	return missing, err
}
