package dashboard_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/flotsam-ci/flotsam/internal/dashboard"
	"github.com/flotsam-ci/flotsam/internal/query"
	"github.com/flotsam-ci/flotsam/internal/sample"
)

func TestAWholeShiftInABrowser(t *testing.T) {
	axe := loadAxe(t)
	s := newSite(t, dashboard.Options{})
	b := newBrowser(t, s.url)
	b.open(s.signInLink)
	b.expect("main", "No runs yet")
	b.audit(axe)

	const otherTest = "[sig-node] Pods should start"
	var runs []*sample.Run
	for hours := 12; hours > 4; hours-- {
		run := runAgo(time.Duration(hours) * time.Hour)
		if hours < 9 {
			run.Fail(testName, lostClaims)
		}
		if hours == 5 {
			run.Fail(otherTest, sample.BareTimeout)
		}
		runs = append(runs, run)
	}
	s.read(runs...)

	t.Log("scan the queue and read the proof")
	b.open("/")
	b.expect("main", "Red", "2 causes failing blocking jobs")
	b.expect("[data-row]", "Code failure", "New", testName, "4 blocking runs", "No bug", "No owner")
	b.press("j")
	b.follow(chromedp.KeyEvent(kb.Enter))
	b.expect("main", "4 of 8", "Last good", "sig-apps")
	b.follow(click(`.verdict a[href^="/failures/"]`))
	b.expect(".line.cited", "volume claims left")

	t.Log("claim the cause and link a bug, by keyboard")
	b.open("/")
	b.press("j")
	b.follow(chromedp.KeyEvent("c"))
	b.expect(".toast", "The owner is saved")
	b.press("b") // The focus is back on the row.
	b.waitFor("dialog[open] [name=url]")
	b.audit(axe)
	b.fill("dialog [name=url]", "issues.example.com/browse/PLAT-7")
	b.fill("dialog [name=title]", "Claims are lost")
	b.follow(click("dialog .primary"))
	b.expect("[role=alert]", "whole address")
	b.expect("[name=title]", "Claims are lost")
	b.audit(axe)
	run(b, chromedp.SetValue(chromedp.CSS("[name=url]"), "https://issues.example.com/browse/PLAT-7"))
	b.follow(click("main .primary"))
	b.expect("[data-row]", "PLAT-7")
	if strings.Contains(evaluate[string](b, `document.querySelector("[data-row]").innerText`), "No owner") {
		t.Error("the claim is not on the row")
	}

	t.Log("correct the other cause and snooze it, through the bulk bar")
	for _, step := range []struct{ key, choice string }{{"l", "code_failure"}, {"s", "3d"}} {
		b.open("/")
		b.press("jjx" + step.key)
		run(b, click(fmt.Sprintf("dialog[open] [value=%q]", step.choice)))
		b.follow(click("dialog .primary"))
	}
	b.follow(click(`.tabs a[href$="snoozed"]`))
	b.expect("[data-row]", otherTest, "Code failure", "corrected", "Wakes in 3 days")

	t.Log("record the fix, and see it verified")
	b.open("/")
	b.follow(click(`[data-row] a[href^="/bugs/"]`))
	run(b, click(`a[href^="/actions/fix"]`))
	b.waitFor("dialog[open]")
	run(b, chromedp.SetValue(chromedp.CSS("dialog [name=fixed_at]"), time.Now().UTC().Add(-4*time.Hour).Format("2006-01-02T15:04")))
	b.follow(click("dialog .primary"))
	b.expect(".verdict", "Verifying")
	runs = nil
	for i := range 12 {
		runs = append(runs, runAgo(time.Duration(180-10*i)*time.Minute))
	}
	s.read(runs...)
	b.follow(chromedp.Reload())
	b.expect(".verdict", "Verified", "12 clean runs")

	t.Log("hand off")
	b.open("/")
	b.follow(click(`main a[href="/handoff"]`))
	b.fill("[name=on_duty]", "the evening shift")
	b.fill("[name=note]", "Watch the timeouts.")
	b.follow(click("main form .primary"))
	b.expect("#handed", "**Green**", "Now on duty: the evening shift", "Watch the timeouts.", "### Resolved (1)", "https://issues.example.com/browse/PLAT-7")
	b.audit(axe)
	b.open("/")
	b.expect(".heading", "On duty: the evening shift", "Green")

	t.Log("the help, the search box and the Explain page")
	b.press("?")
	b.waitFor("#help[open]")
	b.press(kb.Escape + "/")
	b.follow(chromedp.KeyEvent(job + kb.Enter))
	b.expect("h1", job)
	b.open("/explain")
	b.fill("[name=text]", runAgo(0).Fail(testName, lostClaims).Cases[0].Message)
	b.follow(click("main .primary"))
	b.expect("main", "Code failure", "Claims are lost")
	b.audit(axe)
}

var retake = flag.Bool("retake", false, "take the pictures in docs/images again")

func TestTheDemo(t *testing.T) {
	s := newDemoSite(t)
	zones, sums := s.causeOf(sample.ZoneSkewTest), s.causeOf(sample.RepeatedPodTest)
	regression := s.causeOf(sample.RegressedTest)

	t.Run("links", func(t *testing.T) {
		s.crawl(func(page answer) {
			if page.status != http.StatusOK && !strings.Contains(page.body, "That text is not stored") {
				t.Errorf("%s: status %d", page.path, page.status)
			}
			if strings.Contains(page.body, "<main id") && !(strings.Contains(page.body, "Sample data") && strings.Contains(page.body, "Newest run")) {
				t.Errorf("%s does not say what its data is, and how old", page.path)
			}
			for _, slip := range []string{"ZgotmplZ", "%!", "&lt;nil&gt;", "no value&gt;", " style=", "<script>"} {
				if strings.Contains(page.body, slip) {
					t.Errorf("%s holds %q", page.path, slip)
				}
			}
		})
	})

	t.Run("stories", func(*testing.T) {
		s.get(fmt.Sprint("/failures/", zones.ID)).expect(200, "Where the pods landed", "Ineligible:", `class="line cited"`)
		s.get(fmt.Sprint("/failures/", sums.ID)).expect(200, "Test counted", "Recomputed", `class="repeated"`)
		s.get(fmt.Sprint("/tests/", regression.TestID)).expect(200, "Broken", "The rate rose on main", "/compare/")
		s.get(fmt.Sprintf("/pulls/%s/%d", sample.BadPull.Repo, sample.BadPull.Number)).expect(200, "Yours</span>", sample.BadPullTest, "<!-- flotsam -->")
		s.get("/flakes").expect(200, sample.FlakyTest)
		s.get("/").expect(200, "Outage", "recurred")
	})

	t.Run("accessibility", func(t *testing.T) {
		axe := loadAxe(t)
		b := newBrowser(t, s.url)
		b.open(s.signInLink)
		bug := must(s.q.Bugs(t.Context(), query.BugsQuery{}))(t).Items[0].ID
		for _, path := range []string{
			"/?limit=8", "/failures?limit=5", fmt.Sprint("/failures/", zones.ID), fmt.Sprint("/failures/", sums.ID),
			fmt.Sprint("/failures/", zones.ID, "/texts/output"), fmt.Sprint("/groups/", regression.GroupID),
			fmt.Sprint("/groups/", regression.GroupID, "/report"), fmt.Sprint("/tests/", regression.TestID), "/flakes?limit=5",
			"/jobs?limit=4", "/jobs/" + regression.Job + "?limit=4", "/runs?limit=5", fmt.Sprint("/runs/", regression.RunID),
			fmt.Sprintf("/pulls/%s/%d", sample.BadPull.Repo, sample.BadPull.Number), "/bugs", fmt.Sprint("/bugs/", bug),
			fmt.Sprint("/bugs/", bug, "/edit"), "/find?q=volume&since=12h", "/explain", "/handoff", "/status", "/corrections",
			fmt.Sprint("/actions/label?group=", zones.GroupID, "&failure=", zones.ID), "/no/such/page",
		} {
			b.open(path)
			b.audit(axe)
		}
	})

	t.Run("pictures", func(t *testing.T) {
		if !*retake {
			t.Skip("pass -retake to write docs/images")
		}
		b := newBrowser(t, s.url)
		b.open(s.signInLink)
		b.setTheme("light")
		for _, picture := range []struct {
			name, path string
			height     int64
		}{{"shift", "/", 900}, {"verdict", fmt.Sprint("/failures/", zones.ID), 900}} {
			b.resize(1280, picture.height)
			b.open(picture.path)
			if err := os.WriteFile("../../docs/images/"+picture.name+".png", run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})
}
