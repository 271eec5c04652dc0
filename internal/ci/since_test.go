package ci

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2026, 5, 15, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"14d": "2026-05-01T12:00:00Z", "1.5d": "2026-05-14T00:00:00Z", "2w": "2026-05-01T12:00:00Z", "90m": "2026-05-15T10:30:00Z",
		"2026-05-02": "2026-05-02T00:00:00Z", "2026-05-02T10:00:00+02:00": "2026-05-02T08:00:00Z",
		"2026-05-02T10:00:00 02:00": "2026-05-02T08:00:00Z", "999999999d": "1752-07-30T12:00:00Z",
		"": "", "14": "", "-1d": "", "NaNd": "", "yesterday": "",
	} {
		moment, err := ParseMoment(text, now)
		if (err != nil) != (want == "") || (err == nil && moment.Format(time.RFC3339) != want) {
			t.Errorf("%q = %v, %v; want %q", text, moment, err, want)
		}
	}
}
