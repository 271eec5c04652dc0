// Package web embeds the dashboard's templates and static files.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"
)

// Templates holds layout.html, and the partials and pages folders, under templates/.
//
//go:embed templates
var Templates embed.FS

//go:embed static
var static embed.FS

// digests maps each static file's name to a hash of its content.
var digests = sync.OnceValue(func() map[string]string {
	sums := map[string]string{}
	// An embedded folder cannot fail to read.
	entries, _ := fs.ReadDir(static, "static")
	for _, entry := range entries {
		content, _ := static.ReadFile("static/" + entry.Name())
		sum := sha256.Sum256(content)
		sums[entry.Name()] = hex.EncodeToString(sum[:6])
	}
	return sums
})

// Asset returns the URL of a static file. The URL changes with the file's content.
func Asset(name string) string { return "/static/" + name + "?v=" + digests()[name] }

// ServeAsset answers with the named static file, for good if the request used Asset's URL.
func ServeAsset(w http.ResponseWriter, r *http.Request, name string) {
	digest, ok := digests()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == digest {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, static, "static/"+name)
}
