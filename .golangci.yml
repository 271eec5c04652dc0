version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down only. Each layer may use its own packages and those of the layers
      # listed before it. The rest of internal/ may use them all, and only tests may look up.
      rules:
        types:
          list-mode: lax
          files: ["**/internal/{ci,slicex}/**", "!$test"]
          deny: &upward
            - {pkg: github.com/flotsam-ci/flotsam/, desc: imports point down the layers in docs/architecture.md}
        parsers:
          list-mode: lax
          files: ["**/internal/{parse,redact,literal,markdown}/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
        judges:
          list-mode: lax
          files: ["**/internal/{classify,signature,flake,search}/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
            - github.com/flotsam-ci/flotsam/internal/classify
            - github.com/flotsam-ci/flotsam/internal/signature
            - github.com/flotsam-ci/flotsam/internal/flake
            - github.com/flotsam-ci/flotsam/internal/search
        analysis:
          list-mode: lax
          files: ["**/internal/{history,triage,logging}/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
            - github.com/flotsam-ci/flotsam/internal/classify
            - github.com/flotsam-ci/flotsam/internal/signature
            - github.com/flotsam-ci/flotsam/internal/flake
            - github.com/flotsam-ci/flotsam/internal/search
            - github.com/flotsam-ci/flotsam/internal/history
            - github.com/flotsam-ci/flotsam/internal/triage
            - github.com/flotsam-ci/flotsam/internal/logging
        clients:
          list-mode: lax
          files: ["**/internal/{gcs,github}/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
            - github.com/flotsam-ci/flotsam/internal/classify
            - github.com/flotsam-ci/flotsam/internal/signature
            - github.com/flotsam-ci/flotsam/internal/flake
            - github.com/flotsam-ci/flotsam/internal/search
            - github.com/flotsam-ci/flotsam/internal/history
            - github.com/flotsam-ci/flotsam/internal/triage
            - github.com/flotsam-ci/flotsam/internal/logging
            - github.com/flotsam-ci/flotsam/internal/gcs
            - github.com/flotsam-ci/flotsam/internal/github
        storage:
          list-mode: lax
          files: ["**/internal/{store,prow,postgres,sample}/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
            - github.com/flotsam-ci/flotsam/internal/classify
            - github.com/flotsam-ci/flotsam/internal/signature
            - github.com/flotsam-ci/flotsam/internal/flake
            - github.com/flotsam-ci/flotsam/internal/search
            - github.com/flotsam-ci/flotsam/internal/history
            - github.com/flotsam-ci/flotsam/internal/triage
            - github.com/flotsam-ci/flotsam/internal/logging
            - github.com/flotsam-ci/flotsam/internal/gcs
            - github.com/flotsam-ci/flotsam/internal/github
            - github.com/flotsam-ci/flotsam/internal/store
            - github.com/flotsam-ci/flotsam/internal/prow
            - github.com/flotsam-ci/flotsam/internal/postgres
            - github.com/flotsam-ci/flotsam/internal/sample
            - github.com/flotsam-ci/flotsam/migrations
        questions:
          list-mode: lax
          files: ["**/internal/query/**", "!$test"]
          deny: *upward
          allow:
            - github.com/flotsam-ci/flotsam/internal/ci
            - github.com/flotsam-ci/flotsam/internal/slicex
            - github.com/flotsam-ci/flotsam/internal/parse
            - github.com/flotsam-ci/flotsam/internal/redact
            - github.com/flotsam-ci/flotsam/internal/literal
            - github.com/flotsam-ci/flotsam/internal/classify
            - github.com/flotsam-ci/flotsam/internal/signature
            - github.com/flotsam-ci/flotsam/internal/flake
            - github.com/flotsam-ci/flotsam/internal/search
            - github.com/flotsam-ci/flotsam/internal/history
            - github.com/flotsam-ci/flotsam/internal/triage
            - github.com/flotsam-ci/flotsam/internal/logging
            - github.com/flotsam-ci/flotsam/internal/gcs
            - github.com/flotsam-ci/flotsam/internal/github
            - github.com/flotsam-ci/flotsam/internal/store
            - github.com/flotsam-ci/flotsam/internal/prow
            - github.com/flotsam-ci/flotsam/internal/postgres
            - github.com/flotsam-ci/flotsam/internal/sample
            - github.com/flotsam-ci/flotsam/internal/query
        pure:
          list-mode: lax
          files: ["**/internal/{ci,slicex,parse,redact,literal,classify,signature,flake,search,history}/**", "!$test"]
          deny:
            - {pkg: net/http, desc: this package is pure and uses no network}
            - {pkg: database/sql, desc: this package is pure and uses no database}
            - {pkg: github.com/jackc/pgx, desc: this package is pure and uses no database}

formatters:
  enable: [gofmt]
