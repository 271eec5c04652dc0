name: ci
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # new vulnerabilities need no new commit
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # The corpus of real logs is not in the repository, so the tests that read it must skip.
      - run: CI="" .ci/run
        env:
          GOVULNCHECK: "1"
