package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flotsam-ci/flotsam/web"
)

func TestNoticeKeepsTextAsText(t *testing.T) {
	w := httptest.NewRecorder()
	web.Notice(w, httptest.NewRequest(http.MethodGet, "/", nil), http.StatusForbidden, web.Message{Title: "No entry", Text: "<script>x</script>", Link: "/auth/login", LinkText: "Sign in"})
	body := w.Body.String()
	if w.Code != http.StatusForbidden || strings.Contains(body, "<script>") || !strings.Contains(body, `href="/auth/login">Sign in<`) {
		t.Errorf("status %d, body:\n%s", w.Code, body)
	}
}

func TestOnlyACurrentAssetURLIsCachedForGood(t *testing.T) {
	for url, want := range map[string]bool{web.Asset("style.css"): true, "/static/style.css?v=older": false} {
		w := httptest.NewRecorder()
		web.ServeAsset(w, httptest.NewRequest(http.MethodGet, url, nil), "style.css")
		if got := strings.Contains(w.Header().Get("Cache-Control"), "immutable"); w.Code != http.StatusOK || got != want {
			t.Errorf("%s: status %d, cached for good %v, want %v", url, w.Code, got, want)
		}
	}
}
