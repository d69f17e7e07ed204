# Set RANKWISE_API_KEY and POSTGRES_PASSWORD, in the environment or in .env, then: docker compose up

x-rankwise: &rankwise
  build: .
  image: rankwise
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    RANKWISE_API_KEY: ${RANKWISE_API_KEY:?set it to a long random string}
    RANKWISE_DATABASE_URL: postgresql://rankwise@database/rankwise
    # Kept out of the URL, so that any character may occur in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rankwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rankwise]
      interval: 2s
      retries: 30

  api:
    <<: *rankwise
    command: [rankwise, api]
    ports:
      - "8000:8000"

  worker:
    <<: *rankwise
    command: [rankwise, worker, --heartbeat, /tmp/heartbeat]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
      interval: 10s
      start_period: 90s

volumes:
  database:
