package segment_test

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flotsam-ci/flotsam/internal/history/segment"
	"github.com/flotsam-ci/flotsam/internal/testkit/seeded"
)

type coded struct {
	number  int64
	yes, no bool
	at      time.Time
	share   float32
	names   []string
	bytes   []byte
}

func (v *coded) Code(c *segment.Coder) {
	segment.Int(c, &v.number)
	segment.Flags(c, &v.yes, &v.no)
	segment.Time(c, &v.at)
	segment.Float(c, &v.share)
	segment.List(c, &v.names, func(name *string) { segment.Name(c, name) })
	segment.Bytes(c, &v.bytes)
}

func TestACoderReadsWhatItWrote(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) coded {
			return coded{
				rapid.Int64().Draw(t, "number"), rapid.Bool().Draw(t, "yes"), rapid.Bool().Draw(t, "no"),
				time.UnixMicro(rapid.Int64Range(0, 1<<52).Draw(t, "at")).UTC(), rapid.Float32().Draw(t, "share"),
				append([]string(nil), rapid.SliceOf(rapid.StringN(0, 2, -1)).Draw(t, "names")...),
				append([]byte(nil), rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...),
			}
		}), 1, 5).Draw(t, "values")
		var writer segment.Coder
		var bodies [][]byte
		for i := range values {
			bodies = append(bodies, writer.Write(&values[i]))
		}
		reader := segment.Coder{Names: writer.Names}
		for i, body := range bodies {
			var got coded
			if !reader.Read(body, &got) || !reflect.DeepEqual(got, values[i]) {
				t.Fatalf("got %+v, want %+v", got, values[i])
			}
			if cut := rapid.IntRange(0, len(body)-1).Draw(t, "cut"); reader.Read(body[:cut], &coded{}) {
				t.Fatalf("the first %d of %d bytes were taken for whole", cut, len(body))
			}
		}
	})
}
