# docker compose up --scale worker=3
# docker compose --profile citus up citus-worker    (see docs/how-to/citus.md)
#
# The default password and token suit only your own machine, and ports are published only there.
# Set POSTGRES_PASSWORD and PGSCHED_DASHBOARD_TOKEN in .env before the first start to change them.
name: pgsched

x-database: &database
  PGSCHED_DATABASE_URL: postgresql://shop@postgres:5432/shop
  # Apart from the URL, so that it needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:-local-only-password}

x-app: &app
  build: .
  init: true
  environment: *database
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully

x-citus: &citus
  profiles: [citus]
  image: citusdata/citus:13.2.0
  environment:
    POSTGRES_USER: shop
    POSTGRES_DB: shop
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-only-password}
    # With this the nodes log in to each other.
    PGPASSWORD: ${POSTGRES_PASSWORD:-local-only-password}

x-citus-node: &citus-node
  <<: *citus
  command: [postgres, -c, citus.enable_statistics_collection=off]
  restart: unless-stopped
  healthcheck:
    test: [CMD, pg_isready, --host=127.0.0.1, --username=shop]
    interval: 2s
    timeout: 3s
    retries: 60

x-citus-app: &citus-app
  <<: *app
  profiles: [citus]
  environment:
    <<: *database
    PGSCHED_DATABASE_URL: postgresql://shop@citus:5432/shop

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: shop
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-only-password}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - data:/var/lib/postgresql
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=shop]
      interval: 2s
      timeout: 3s
      retries: 30

  migrate:
    <<: *app
    command: [sh, -c, pgsched migrate && python examples/shop/seed.py]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  worker:
    <<: *app
    command: [pgsched, worker, examples/shop/app.py, --listen, "0.0.0.0:9464"]
    environment:
      <<: *database
      # Set these two in .env to get alerts: see docs/how-to/get-alerts.md.
      PGSCHED_ALERT_URL: ${PGSCHED_ALERT_URL:-}
      PGSCHED_HEARTBEAT_URL: ${PGSCHED_HEARTBEAT_URL:-}
      PGSCHED_DASHBOARD_URL: ${PGSCHED_DASHBOARD_URL:-http://localhost:${DASHBOARD_PORT:-8080}}
    # Longer than a worker's drain: shutdown_grace (25 s) and abort_grace (1 s).
    stop_grace_period: 35s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/healthz')
      interval: 10s
      timeout: 5s
      start_period: 20s

  dashboard:
    <<: *app
    command: [pgsched, dashboard, --listen, "0.0.0.0:8080"]
    environment:
      <<: *database
      PGSCHED_DASHBOARD_TOKEN: ${PGSCHED_DASHBOARD_TOKEN:-local-only-dashboard-token}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8080}:8080

  citus:
    <<: *citus-node
    volumes: [citus:/var/lib/postgresql/data]

  citus-node-1:
    <<: *citus-node
    volumes: [citus-node-1:/var/lib/postgresql/data]

  citus-node-2:
    <<: *citus-node
    volumes: [citus-node-2:/var/lib/postgresql/data]

  citus-join:
    <<: *citus
    command:
      - psql
      - postgresql://shop@citus:5432/shop
      - --command=select citus_set_coordinator_host('citus', 5432),
        citus_add_node('citus-node-1', 5432), citus_add_node('citus-node-2', 5432)
    healthcheck: {disable: true}
    depends_on:
      citus: {condition: service_healthy}
      citus-node-1: {condition: service_healthy}
      citus-node-2: {condition: service_healthy}

  citus-migrate:
    <<: *citus-app
    command: [sh, -c, pgsched migrate && python examples/shop/seed.py --distribute]
    restart: "no"
    depends_on:
      citus-join: {condition: service_completed_successfully}

  citus-worker:
    <<: *citus-app
    command: [pgsched, worker, examples/shop/app.py]
    stop_grace_period: 35s
    depends_on:
      citus-migrate: {condition: service_completed_successfully}

volumes:
  data:
  citus:
  citus-node-1:
  citus-node-2:
