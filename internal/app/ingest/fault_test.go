package ingest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/ci"
	"github.com/flotsam-ci/flotsam/internal/sample"
	"github.com/flotsam-ci/flotsam/internal/source/bucket/gcs/gcstest"
	"github.com/flotsam-ci/flotsam/internal/store"
	"github.com/flotsam-ci/flotsam/internal/store/postgres"
	"github.com/flotsam-ci/flotsam/internal/store/postgres/pgtest"
	"github.com/flotsam-ci/flotsam/internal/store/storetest"
)

const faultRuns = 12

// faultScene returns a bucket, and what reading it stores when nothing goes wrong.
func faultScene(t *testing.T) (bucket *gcstest.Bucket, clean string) {
	bulk := sample.NewBulk(sample.BulkOptions{Runs: faultRuns, Jobs: 4, TestsPerRun: 40, Flakes: 1, OutputBytes: 3000, Now: ago(day), Span: day})
	var runs []*sample.Run
	for i := range faultRuns {
		runs = append(runs, bulk.Run(i))
	}
	bucket, db := bucketOf(t, runs...), storetest.New(t)
	runOnce(t, db, bucket.URL(), Flags{})
	wantRuns(t, db, runs...)
	return bucket, contents(t, db)
}

func wantContents(t *testing.T, db *store.Store, clean string) {
	t.Helper()
	if got := contents(t, db); got != clean {
		t.Errorf("stored:\n%s\n\nA clean reading stores:\n%s", got, clean)
	}
}

func TestFaultsOfGCSLoseNothing(t *testing.T) {
	t.Parallel()
	slow := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(4 * testBeat)
		next.ServeHTTP(w, r)
	}
	// The client gives up on one download after 6 refusals or 12 cuts, so the
	// faults on reports outlast it and reach the queue's retries.
	for name, fault := range map[string]gcstest.Fault{
		"429":            gcstest.First(2, gcstest.Status(http.StatusTooManyRequests)),
		"503":            gcstest.First(2, gcstest.Status(http.StatusServiceUnavailable)),
		"503 on reports": gcstest.Only("junit", gcstest.First(7, gcstest.Status(http.StatusServiceUnavailable))),
		"404 on reports": gcstest.Only("junit", gcstest.First(1, gcstest.Status(http.StatusNotFound))),
		"slow":           slow,
		"cut":            gcstest.First(1, gcstest.Cut),
		"cut reports":    gcstest.Only("junit", gcstest.First(13, gcstest.Cut)),
		"cut logs":       gcstest.Only("build-log", gcstest.First(13, gcstest.Cut)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket, clean := faultScene(t)
			bucket.Spoil(fault)
			db := storetest.New(t)
			if summary := runOnce(t, db, bucket.URL(), Flags{}); summary.Damaged > 0 {
				t.Errorf("%d runs have warnings", summary.Damaged)
			}
			wantContents(t, db, clean)
		})
	}
}

func TestALongOutageOfGCSSetsNothingAside(t *testing.T) {
	t.Parallel()
	bucket, clean := faultScene(t)
	db := storetest.New(t)
	reports := holdRequests(t, bucket, "junit")
	watch(t, newIngester(db, Flags{}), bucket.URL())
	reports.await(t, faultRuns)
	// The client does not retry this status, so the attempts follow each other quickly.
	bucket.Spoil(gcstest.Status(http.StatusBadRequest))
	reports.open()
	began := bucket.Requests()
	eventually(t, "every run has failed often", func() bool { return bucket.Requests()-began > 4*maxFailures*faultRuns })
	if progress := must(db.Progress(t.Context())); progress.Pending != faultRuns || progress.SetAside > 0 || progress.Sources[0].Error == "" {
		t.Errorf("during the outage the progress is %+v", progress)
	}
	bucket.Spoil(nil)
	awaitProgress(t, db, "the source has recovered", func(p store.Progress) bool { return p.Pending == 0 && p.Sources[0].Error == "" })
	wantContents(t, db, clean)
}

func TestASourceThatIsDownAtTheStartIsWaitedFor(t *testing.T) {
	t.Parallel()
	run := failedRun("e2e", 0)
	bucket, db := bucketOf(t, run), storetest.New(t)
	bucket.Spoil(gcstest.Status(http.StatusBadRequest))
	watch(t, newIngester(db, Flags{}), bucket.URL())
	awaitProgress(t, db, "the error shows", func(p store.Progress) bool { return p.Pending == 1 && p.Sources[0].Error != "" })
	bucket.Spoil(nil)
	awaitRuns(t, db, run)
}

func TestARunThatKeepsFailingIsSetAsideAndCanBeRetried(t *testing.T) {
	t.Parallel()
	good, bad := failedRun("good", day), failedRun("bad", day)
	bucket, db := bucketOf(t, good, bad), storetest.New(t)
	bucket.Spoil(gcstest.Only(bad.Path+"/artifacts", gcstest.Status(http.StatusForbidden)))
	if summary := runOnce(t, db, bucket.URL(), Flags{}); summary.States[store.FoundSetAside] != 1 {
		t.Errorf("the summary has %v", summary.States)
	}
	wantRuns(t, db, good)
	aside := must(db.SetAsideRuns(t.Context(), 10))
	if len(aside) != 1 || aside[0].Path != bad.Path || !strings.Contains(aside[0].Error, "junit_01.xml") || aside[0].NextTry == nil {
		t.Fatalf("set aside: %+v", aside)
	}

	if _, err := db.RetryRuns(t.Context(), "ada", aside[0].ID+100); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown id gives %v", err)
	}
	if count := must(db.RetryRuns(t.Context(), "ada", aside[0].ID)); count != 1 || must(db.AuditLog(t.Context(), 0, 1))[0].Subject != bad.Path {
		t.Errorf("retried %d runs, or left no audit entry", count)
	}
	bucket.Spoil(nil)
	watch(t, newIngester(db, Flags{}), bucket.URL())
	awaitIdle(t, db)
	wantRuns(t, db, good, bad)
}

func TestRetentionGivesUpOnARunThatIsStillSetAside(t *testing.T) {
	t.Parallel()
	bad := failedRun("bad", day)
	bucket, db := bucketOf(t, failedRun("good", day), bad), storetest.New(t)
	bucket.Spoil(gcstest.Only(bad.Path+"/artifacts", gcstest.Status(http.StatusForbidden)))
	runOnce(t, db, bucket.URL(), Flags{})
	for i, cutoff := range []time.Time{time.Now().Add(-time.Hour), time.Now().Add(time.Hour)} {
		must(newIngester(db, Flags{}).Expire(t.Context(), cutoff))
		if aside := must(db.SetAsideRuns(t.Context(), 10)); len(aside) != 1-i {
			t.Errorf("pass %d left %+v", i+1, aside)
		}
	}
}

func TestAnUnreadableRunOrLinkHoldsUpNoOtherOfItsJob(t *testing.T) {
	t.Parallel()
	counted := func(id string, pulls ...ci.Pull) *sample.Run {
		return sample.NewRun(ci.Run{Job: "e2e", BuildID: id, Started: ago(day), Pulls: pulls}, "starts")
	}
	good := []*sample.Run{counted("1"), counted("2", ci.Pull{Number: 5})}
	bad := []*sample.Run{counted("66"), counted("667", ci.Pull{Number: 5})}
	bucket, db := bucketOf(t, append(good, bad...)...), storetest.New(t)
	bucket.Spoil(gcstest.Only("e2e/66", gcstest.Status(http.StatusBadRequest)))
	watch(t, newIngester(db, Flags{}), bucket.URL())
	awaitProgress(t, db, "two runs and a link are set aside", func(p store.Progress) bool { return p.Pending == 0 && p.SetAside == 3 })
	wantRuns(t, db, good...)
	bucket.Spoil(nil)
	awaitRuns(t, db, append(good, bad...)...)
}

func TestAKilledWorkersRunsAreTakenOver(t *testing.T) {
	t.Parallel()
	bucket, clean := faultScene(t)
	url := pgtest.URL(t)
	db := must(store.Open(t.Context(), url))
	defer db.Close()
	// The first victim dies in the middle of its reports, the second of its build logs.
	for _, part := range []string{"junit", "build-log"} {
		held := holdRequests(t, bucket, part)
		victim := exec.CommandContext(t.Context(), os.Args[0])
		victim.Env = append(os.Environ(), childDatabase+"="+url, childSource+"="+bucket.URL())
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		held.await(t, faultRuns)
		if err := victim.Process.Kill(); err != nil || victim.Wait() == nil {
			t.Fatalf("the victim was not killed: %v", err)
		}
	}
	bucket.Spoil(nil)
	runOnce(t, db, bucket.URL(), Flags{})
	wantContents(t, db, clean)
}

func TestACrashOfPostgresLosesNothing(t *testing.T) {
	t.Parallel()
	bucket, clean := faultScene(t)
	dir := must(os.MkdirTemp("", "flotsam-ingest-"))
	defer os.RemoveAll(dir)
	server := must(postgres.Open(t.Context(), postgres.Options{DataDir: dir}))
	defer server.Close()
	db := must(store.Open(t.Context(), server.URL))
	defer db.Close()

	logs := holdRequests(t, bucket, "logs/ci-")
	defer watch(t, newIngester(db, Flags{}), bucket.URL())()
	eventually(t, "the presubmits are stored", func() bool { return totals(t, db).Runs == faultRuns/2 })
	var postmaster int
	must(fmt.Sscan(string(must(os.ReadFile(filepath.Join(dir, "postgres", "data", "postmaster.pid")))), &postmaster))
	// An immediate shutdown, after which the embedded server starts again and recovers from its log.
	if err := syscall.Kill(postmaster, syscall.SIGQUIT); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the old server is gone", func() bool { return syscall.Kill(postmaster, 0) != nil })
	logs.open()
	awaitIdle(t, db)
	wantContents(t, db, clean)
}

// Triggers stand in for the full disk: each write fails with Postgres's own code for it.
func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	for name, tables := range map[string][]string{
		"large writes": {"pages"},
		"every write":  {"pages", "tests", "runs", "found_runs", "sources", "river_job"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket, clean := faultScene(t)
			db := storetest.New(t)
			execute := func(sql string) { must(db.Pool().Exec(t.Context(), sql)) }
			// The count is a sequence, which outlives the failed transaction.
			execute(`CREATE SEQUENCE refusals; CREATE TABLE disk AS SELECT false AS is_full;
				CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					IF NOT (SELECT is_full FROM disk) THEN RETURN NULL; END IF;
					IF TG_TABLE_NAME IN ('pages', 'tests') THEN PERFORM nextval('refusals'); END IF;
					RAISE disk_full;
				END $$`)
			for _, table := range tables {
				execute(`CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON ` + table + ` EXECUTE FUNCTION refuse()`)
			}
			logs := holdRequests(t, bucket, "build-log")
			watch(t, newIngester(db, Flags{}), bucket.URL())
			logs.await(t, faultRuns)
			execute(`UPDATE disk SET is_full = true`)
			logs.open()

			// Where the queue still works, each run fails more often than would set it aside.
			enough := faultRuns
			if len(tables) == 1 {
				enough *= 2 * maxFailures
			}
			eventually(t, "writes are refused", func() bool {
				var refusals int
				return db.Pool().QueryRow(t.Context(), `SELECT last_value FROM refusals`).Scan(&refusals) == nil && refusals >= enough
			})
			if progress := must(db.Progress(t.Context())); progress.Pending < faultRuns || progress.SetAside > 0 {
				t.Errorf("with a full disk the progress is %+v", progress)
			}
			execute(`UPDATE disk SET is_full = false`)
			awaitIdle(t, db)
			wantContents(t, db, clean)
		})
	}
}

// eachTable runs a statement, in which %1$I is a table's name, on each of Flotsam's tables that takes a plain copy.
func eachTable(statement string) string {
	return `DO $$ DECLARE name text; BEGIN FOR name IN SELECT relname FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname NOT LIKE 'river%'
			AND oid NOT IN (SELECT attrelid FROM pg_attribute WHERE attgenerated <> '') ORDER BY oid
		LOOP EXECUTE format('` + statement + `', name); END LOOP; END $$;`
}

func TestRunsLostInARestoreAreReadAgain(t *testing.T) {
	t.Parallel()
	runs := []*sample.Run{failedRun("before", day), failedRun("after", day).Fail("new test", sample.NilPanic)}
	bucket, db := bucketOf(t, runs[0]), storetest.New(t)
	runOnce(t, db, directoryOf(t, runs[0]), Flags{})
	// The backup knows nothing of the bucket, and the restore ends no connection.
	must(db.Pool().Exec(t.Context(), `CREATE SCHEMA backup;`+eachTable(`CREATE TABLE backup.%1$I AS TABLE %1$I`)))
	put(bucket, runs[1])
	watch(t, newIngester(db, Flags{}, rulesFile(t, teamRules)), bucket.URL())
	awaitRuns(t, db, runs...)
	awaitIdle(t, db)

	eventually(t, "the restore wins a deadlock with the writers", func() bool {
		_, err := db.Pool().Exec(t.Context(), eachTable(`TRUNCATE %1$I CASCADE`)+eachTable(`INSERT INTO %1$I OVERRIDING SYSTEM VALUE TABLE backup.%1$I`))
		if err != nil && !store.Unavailable(err) {
			t.Fatal(err)
		}
		return err == nil
	})
	awaitRuns(t, db, runs...)
	eventually(t, "the rule is back", func() bool { return len(must(db.TeamRules(t.Context(), 0))) == 1 })
}
