name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: .ci/run

  store:
    name: store on a ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: server, nodes: node-1, cluster: ""}
          - {name: cluster, nodes: node-1 node-2 node-3 node-4, cluster: two-shards}
    env:
      COMPOSE_FILE: tests/cluster/compose.yaml
      BELIEFSCOPE_TEST_CLICKHOUSE_CLUSTER: ${{ matrix.cluster }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - name: Make a password
        run: |
          password=$(openssl rand -hex 32)
          echo "CLICKHOUSE_PASSWORD=$password" >> "$GITHUB_ENV"
          echo "BELIEFSCOPE_TEST_CLICKHOUSE_URL=http://tests:$password@127.0.0.1:8123" >> "$GITHUB_ENV"
      - run: docker compose up --wait ${{ matrix.nodes }}
      - run: sudo apt-get update && sudo apt-get install -y redis-server
      # With CI set, the text models would be installed too.
      - run: env -u CI python3 scripts/bootstrap.py test -m store -n 2 --dist loadfile
      - if: failure()
        run: docker compose exec -T node-1 tail -n 300 /var/log/clickhouse-server/clickhouse-server.err.log

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      COMPOSE_FILE: deploy/compose.yaml
    steps:
      - uses: actions/checkout@v5
      - name: Make the secrets
        run: |
          key=$(openssl rand -hex 32)
          {
            echo "CLICKHOUSE_PASSWORD=$(openssl rand -hex 32)"
            echo "VALKEY_PASSWORD=$(openssl rand -hex 32)"
            echo "BELIEFSCOPE_ADMIN_KEY=$key"
            echo "BELIEFSCOPE_API_KEY=$key"
          } >> "$GITHUB_ENV"
      - run: docker run --rm -i hadolint/hadolint:v2.14.0 < deploy/Dockerfile
      - run: docker compose build
      - run: docker compose up --wait
      - name: Run an agent through ingest, back it up, and restore it into an embedded store
        run: |
          docker compose exec -T -e BELIEFSCOPE_API_KEY ingest python - < examples/refund_agent.py
          docker compose exec -T -e BELIEFSCOPE_API_KEY ingest beliefscope doctor
          docker compose exec -T -e BELIEFSCOPE_API_KEY ingest beliefscope backup backup.zip
          docker compose exec -T -e BELIEFSCOPE_CLICKHOUSE= ingest beliefscope restore backup.zip | grep 'Restored 1 run '
      - name: Validate the OpenTelemetry Collector's configuration
        env:
          COMPOSE_FILE: deploy/compose.yaml:deploy/compose.otel.yaml
          OTHER_OTLP_ENDPOINT: http://other.invalid:4318
        run: docker compose run --rm otel-collector validate --config /etc/otel-collector.yaml
      - if: failure()
        run: docker compose logs --tail 200
