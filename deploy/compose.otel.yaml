# Adds an OpenTelemetry Collector to compose.yaml.
services:
  otel-collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    restart: unless-stopped
    command: [--config, /etc/otel-collector.yaml]
    environment:
      BELIEFSCOPE_ENDPOINT: http://ingest:4318
      BELIEFSCOPE_API_KEY: ${BELIEFSCOPE_API_KEY:?make one with beliefscope keys create --role ingest}
      OTHER_OTLP_ENDPOINT: ${OTHER_OTLP_ENDPOINT:?the OTLP/HTTP address of your other backend}
    volumes:
      - ./otel-collector.yaml:/etc/otel-collector.yaml:ro
      - otel-queue:/var/lib/otelcol
    ports: ["127.0.0.1:14318:4318", "127.0.0.1:14317:4317"]
    depends_on:
      otel-queue: {condition: service_completed_successfully}

  # A new volume is root's, and the Collector's image has no shell to change that.
  otel-queue:
    image: busybox:1.37
    command: [chown, "10001:10001", /queue]
    volumes: ["otel-queue:/queue"]

volumes:
  otel-queue:
