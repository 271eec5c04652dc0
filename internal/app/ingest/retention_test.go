package ingest

import (
	"testing"
	"time"

	"github.com/flotsam-ci/flotsam/internal/history"
	"github.com/flotsam-ci/flotsam/internal/store/storetest"
)

func TestRetentionFinishesWhatAnInterruptedPassLeft(t *testing.T) {
	t.Parallel()
	run, db := failedRun("e2e", 10*day), storetest.New(t)
	runOnce(t, db, directoryOf(t, run), Flags{})
	if err := db.ExpireRuns(t.Context(), []history.RunID{storedRuns(t, db)[run.Path].ID}); err != nil {
		t.Fatal(err)
	}
	must(newIngester(db, Flags{}).Expire(t.Context(), time.Now().Add(-5*day)))
	if tests, groups := count(t, db, "tests"), count(t, db, "groups"); tests+groups > 0 {
		t.Errorf("%d tests and %d groups are left", tests, groups)
	}
}
