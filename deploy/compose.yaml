# ClickHouse, and a Beliefscope process for each role. docs/deploy.md says how to start it.
name: beliefscope

x-beliefscope: &beliefscope
  image: beliefscope
  pull_policy: never
  restart: unless-stopped
  # A server takes up to 10 s to finish its requests.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    # The password goes into a URL, so keep it to letters and digits.
    BELIEFSCOPE_CLICKHOUSE: http://beliefscope:${CLICKHOUSE_PASSWORD:?make one with openssl rand -hex 32}@clickhouse:8123/beliefscope
    BELIEFSCOPE_ADMIN_KEY: ${BELIEFSCOPE_ADMIN_KEY:?make one with openssl rand -hex 32}
    # Only for a ClickHouse cluster of your own, which the URL above must then name.
    BELIEFSCOPE_CLUSTER: ${BELIEFSCOPE_CLUSTER:-}
  # The owner starts first, and so makes the tables.
  depends_on:
    owner: {condition: service_healthy}

services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.8
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: beliefscope
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?make one with openssl rand -hex 32}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./clickhouse.xml:/etc/clickhouse-server/config.d/beliefscope.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 60s

  # Exactly one: alerts, critical writes, the API and the dashboard. With `--share 1/1` it needs no worker.
  # To delete old runs, add `--retention 30d`.
  owner:
    <<: *beliefscope
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: >-
      serve --role owner --host 0.0.0.0 --allow-host owner
      --public-url ${BELIEFSCOPE_PUBLIC_URL:-http://localhost:8080}
    ports: ["127.0.0.1:8080:4318"]
    depends_on:
      clickhouse: {condition: service_healthy}

  # Agents send here. Any number may stand behind a load balancer.
  ingest:
    <<: *beliefscope
    command: serve --role ingest --owner http://owner:4318 --host 0.0.0.0 --allow-host ingest
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317"]

  worker-1:
    <<: *beliefscope
    command: serve --role worker --share 1/2 --host 0.0.0.0 --allow-host worker-1

  worker-2:
    <<: *beliefscope
    command: serve --role worker --share 2/2 --host 0.0.0.0 --allow-host worker-2

volumes:
  clickhouse:
