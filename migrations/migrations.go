// Package migrations embeds the database schema.
package migrations

import "embed"

// Files holds the goose migrations. A released one is never edited.
//
//go:embed *.sql
var Files embed.FS
