# ClickHouse for the store's tests: two shards of two replicas. `node-1` alone serves as a plain server.
name: beliefscope-tests

x-node: &node
  image: clickhouse/clickhouse-server:26.8
  volumes: ["./cluster.xml:/etc/clickhouse-server/config.d/cluster.xml:ro"]
  depends_on:
    node-1: {condition: service_healthy}
  healthcheck:
    test: [CMD, clickhouse-client, --query, "SELECT count() FROM system.zookeeper WHERE path = '/'"]
    interval: 2s
    start_period: 90s

x-user: &user
  CLICKHOUSE_USER: tests
  CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?make one with openssl rand -hex 32}

services:
  node-1:
    <<: *node
    hostname: node-1
    environment: {<<: *user, SHARD: "1", REPLICA: node-1}
    volumes:
      - ./cluster.xml:/etc/clickhouse-server/config.d/cluster.xml:ro
      - ./keeper.xml:/etc/clickhouse-server/config.d/keeper.xml:ro
    ports: ["127.0.0.1:8123:8123"]
    depends_on: {}
  node-2:
    <<: *node
    hostname: node-2
    environment: {<<: *user, SHARD: "1", REPLICA: node-2}
  node-3:
    <<: *node
    hostname: node-3
    environment: {<<: *user, SHARD: "2", REPLICA: node-3}
  node-4:
    <<: *node
    hostname: node-4
    environment: {<<: *user, SHARD: "2", REPLICA: node-4}
