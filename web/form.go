package web

import (
	"bytes"
	"context"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MaxForm is the most bytes of a form that are kept for a Notice.
const MaxForm = 2 << 20

// recording copies the start of a request's body as it is read.
type recording struct {
	io.ReadCloser
	start bytes.Buffer
}

func (b *recording) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.start.Write(p[:min(n, MaxForm+1-b.start.Len())])
	return n, err
}

type recordingKey struct{}

// KeepForm remembers what a browser posts from one of this site's pages, so that a Notice can hand it
// back whichever layer fails. Another site's form is never kept: sending it again would pass it off as ours.
// Nor is the sign-in form, which holds a token.
func KeepForm(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && WantsPage(r) && !strings.HasPrefix(r.URL.Path, "/auth/") && crossOrigin.Check(r) == nil {
			body := &recording{ReadCloser: r.Body}
			r = r.WithContext(context.WithValue(r.Context(), recordingKey{}, body))
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// HasForm reports whether KeepForm is keeping the request's form.
func HasForm(r *http.Request) bool { return r.Context().Value(recordingKey{}) != nil }

// WantsPage reports whether the sender reads HTML.
func WantsPage(r *http.Request) bool {
	return !strings.HasPrefix(r.URL.Path, "/api/") && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// sentForm is a form as it was posted.
type sentForm struct {
	Action, Encoding string
	Fields           url.Values
	// FileInput names the input whose files must be chosen again, since no page can fill one in.
	FileInput string
}

// formOf returns nil unless a form was kept with every field whole.
func formOf(r *http.Request) *sentForm {
	body, kept := r.Context().Value(recordingKey{}).(*recording)
	if !kept {
		return nil
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(body, int64(MaxForm+1-body.start.Len()))); err != nil {
		return nil
	}
	encoding, params, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	form := &sentForm{Action: r.URL.RequestURI(), Encoding: encoding}
	switch {
	case encoding == "multipart/form-data":
		err = form.readParts(multipart.NewReader(&body.start, params["boundary"]))
	case encoding == "application/x-www-form-urlencoded" && body.start.Len() <= MaxForm:
		form.Fields, err = url.ParseQuery(body.start.String())
	}
	if err != nil || form.Fields == nil {
		return nil
	}
	return form
}

// readParts lets the recording end inside a file, which is not handed back anyway.
func (f *sentForm) readParts(parts *multipart.Reader) error {
	f.Fields = url.Values{}
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		if part.FileName() != "" {
			f.FileInput = part.FormName()
			continue
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		f.Fields.Add(part.FormName(), string(value))
	}
	return nil
}

type shownField struct{ Name, Value string }

// Shown lists what was filled in, for a person to read or copy.
func (f *sentForm) Shown() (fields []shownField) {
	for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
		if value := strings.Join(f.Fields[name], " "); value != "" && name != "back" {
			fields = append(fields, shownField{strings.NewReplacer("_", " ", ".", " ").Replace(name), value})
		}
	}
	return fields
}
