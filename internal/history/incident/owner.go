package incident

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/history"
)

// componentTag matches the tracker's component in a test's name: [Jira:"Networking / router"], [bz-Etcd].
var componentTag = regexp.MustCompile(`\[(?i:jira:|bz-) ?"?([^]"]+)"?\]`)

// Owner suggests whose a failure is. What it is about goes before the test's own tags,
// since one test that watches every operator has a single owner. test may be nil.
func Owner(subject ci.Subject, test *history.Test, job ci.Job) string {
	var tag, sig string
	if test != nil {
		if sig = test.SIG; mayHaveTag(test.Name) && componentTag.MatchString(test.Name) {
			tag = componentTag.FindStringSubmatch(test.Name)[1]
		}
	}
	return cmp.Or(subject.Component(), tag, sig, job.Owner)
}

// mayHaveTag spares most of tens of thousands of names the regular expression.
func mayHaveTag(name string) bool {
	return slices.ContainsFunc([]string{"[J", "[j", "[B", "[b"}, func(start string) bool { return strings.Contains(name, start) })
}
