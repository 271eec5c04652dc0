# Copy .env.example to .env and fill it in, then: docker compose up --build --detach
name: flotsam

x-flotsam: &flotsam
  build: .
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
  env_file:
    - {path: .env, required: false}
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-database: &database
  DATABASE_URL: postgres://flotsam@postgres/flotsam?sslmode=disable
  # Apart from the URL, the password may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    command: [postgres, -c, jit=off, -c, shared_buffers=256MB, -c, max_connections=200]
    shm_size: 256m
    environment:
      POSTGRES_USER: flotsam
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # While it sets up a new database, the image's server answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=flotsam]
      interval: 3s
      start_period: 1m

  server:
    <<: *flotsam
    command: [server]
    environment:
      <<: *database
      FLOTSAM_ADMIN_TOKEN: ${FLOTSAM_ADMIN_TOKEN:-}
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8080/readyz"]
      interval: 10s
      start_period: 2m

  ingest:
    <<: *flotsam
    command: [ingest, watch, "--metrics-listen=:8080", "${SOURCE:?set it in .env, as .env.example shows}"]
    environment: *database
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8080/healthz"]
      interval: 10s
      start_period: 2m

volumes:
  database:
