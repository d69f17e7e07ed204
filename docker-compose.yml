# Set RANKWISE_API_KEY and POSTGRES_PASSWORD, in the environment or in .env, then: docker compose up
# To fit on Dask, also set RANKWISE_DASK_SCHEDULER=tcp://127.0.0.1:8786, and add --profile cluster

x-rankwise: &rankwise
  # With no `image`, each service gets a tag of its own. Two builds of one tag can collide.
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    RANKWISE_API_KEY: ${RANKWISE_API_KEY:?set it to a long random string}
    RANKWISE_DATABASE_URL: postgresql://rankwise@database/rankwise
    # These have no value here, so they are passed on if they are set.
    RANKWISE_CLUSTER_MIN_RATINGS:
    RANKWISE_CORS_ORIGINS:
    RANKWISE_DASK_SCHEDULER:
    RANKWISE_DATABASE_POOL_SIZE:
    RANKWISE_LEASE_SECONDS:
    RANKWISE_LOG_LEVEL:
    RANKWISE_MODEL_MEMORY_MB:
    RANKWISE_PORT:
    RANKWISE_THREADS:
    RANKWISE_TOKEN_REQUESTS_PER_SECOND:
    # Kept out of the URL, so that any character may occur in it.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random string}
  depends_on:
    database:
      condition: service_healthy

# Dask runs any code that reaches it, so it shares the worker's loopback and listens nowhere else.
x-dask: &dask
  <<: *rankwise
  profiles: [cluster]
  network_mode: service:loopback
  healthcheck:
    disable: true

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
      - "${RANKWISE_PORT:-8000}:${RANKWISE_PORT:-8000}"

  # Holds the network that the worker and Dask share. A container that restarts gets a new network, and those
  # that had joined it are cut off, so the holder is one that does nothing and has no cause to crash.
  loopback:
    build: .
    init: true
    restart: unless-stopped
    command: [sleep, infinity]
    healthcheck:
      disable: true

  worker:
    <<: *rankwise
    network_mode: service:loopback
    command: [rankwise, worker, --heartbeat, /tmp/heartbeat]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
      interval: 10s
      start_period: 90s

  dask-scheduler:
    <<: *dask
    command: [dask, scheduler, --host=127.0.0.1, --no-dashboard, --dashboard-address=127.0.0.1:8787]

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://127.0.0.1:8786", --host=127.0.0.1, --no-dashboard, --dashboard-address=127.0.0.1:0,
      --nthreads=1, --memory-limit=0]
    deploy:
      replicas: 2

volumes:
  database:
