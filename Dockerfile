FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOTOOLCHAIN=auto go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/server ./cmd/ingest

FROM debian:trixie-slim
# curl serves the health checks, and PostgreSQL 17's client serves backup and restore.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home flotsam
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /home/flotsam
ENV FLOTSAM_LISTEN=:8080 FLOTSAM_LOG_FORMAT=json
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=2m CMD ["curl", "-fsS", "http://localhost:8080/healthz"]
CMD ["server"]
