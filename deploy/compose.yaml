# A fleet: ClickHouse, Valkey, an ingest process and two workers. docs/deploy.md says how to start it.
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
    # The passwords go into URLs, so keep them to letters and digits.
    BELIEFSCOPE_CLICKHOUSE: http://beliefscope:${CLICKHOUSE_PASSWORD:?make one with openssl rand -hex 32}@clickhouse:8123/beliefscope
    BELIEFSCOPE_QUEUE: valkey://:${VALKEY_PASSWORD:?make one with openssl rand -hex 32}@valkey:6379
    BELIEFSCOPE_ADMIN_KEY: ${BELIEFSCOPE_ADMIN_KEY:?make one with openssl rand -hex 32}
    # Only for a ClickHouse cluster of your own, which BELIEFSCOPE_CLICKHOUSE must then name.
    BELIEFSCOPE_CLUSTER: ${BELIEFSCOPE_CLUSTER:-}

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

  # The work queue. It keeps nothing on disk, since ClickHouse can refill it.
  valkey:
    image: valkey/valkey:9.1
    restart: unless-stopped
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?make one with openssl rand -hex 32}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?make one with openssl rand -hex 32}
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 5s

  # Agents and browsers come here. Any number may stand behind a load balancer.
  ingest:
    <<: *beliefscope
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: >-
      serve --role ingest --host 0.0.0.0 --allow-host ingest
      --public-url ${BELIEFSCOPE_PUBLIC_URL:-http://localhost:8080}
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317", "127.0.0.1:8080:4318"]
    depends_on:
      clickhouse: {condition: service_healthy}
      valkey: {condition: service_healthy}

  # They are interchangeable, so any number will do. To delete old runs, add `--retention 30d`.
  worker:
    <<: *beliefscope
    command: serve --host 0.0.0.0 --public-url ${BELIEFSCOPE_PUBLIC_URL:-http://localhost:8080}
    deploy: {replicas: 2}
    # The ingest process starts first, and so makes the tables.
    depends_on:
      ingest: {condition: service_healthy}

volumes:
  clickhouse:
