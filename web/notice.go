package web

import (
	"html/template"
	"net/http"
	"sync"
)

// Message is what a Notice says. Link is optional.
type Message struct {
	Title, Text    string
	Link, LinkText string
}

var notice = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("notice.html").Funcs(template.FuncMap{"asset": Asset}).
		ParseFS(Templates, "templates/notice.html", "templates/partials/head.html"))
})

// Notice answers with a page that holds one message and no stored data, so it is safe
// to show to someone who has not signed in. It hands back any form that KeepForm kept.
func Notice(w http.ResponseWriter, r *http.Request, status int, message Message) {
	page := struct {
		Message
		Form *sentForm
		// Again says that the same form can succeed later, or after a sign-in.
		Again bool
	}{
		message, formOf(r),
		status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError,
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	// The template is fixed and takes only strings, so an error means that the client left.
	_ = notice().Execute(w, page)
}
