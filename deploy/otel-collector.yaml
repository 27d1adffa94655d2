# Sends every span to Beliefscope and to another backend. Each has a queue on disk, which outlasts an outage or a
# restart. It needs the contrib distribution.

receivers:
  # These ask for no key, and what they take is sent on under yours, so let only your agents reach them.
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        max_recv_msg_size_mib: 32
      http:
        endpoint: 0.0.0.0:4318
        max_request_body_size: 33554432

# No sampling, which would leave gaps in runs. No batch processor, which would acknowledge spans that are only in memory.
processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512

exporters:
  otlp_http/beliefscope:
    endpoint: ${env:BELIEFSCOPE_ENDPOINT}
    headers:
      Authorization: Bearer ${env:BELIEFSCOPE_API_KEY}
    retry_on_failure:
      max_elapsed_time: 0s # never give up
    sending_queue:
      storage: file_storage
      queue_size: 100000 # requests
  otlp_http/other:
    endpoint: ${env:OTHER_OTLP_ENDPOINT}
    retry_on_failure:
      max_elapsed_time: 1h
    sending_queue:
      storage: file_storage
      queue_size: 100000

extensions:
  file_storage:
    directory: /var/lib/otelcol
    fsync: true

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/beliefscope, otlp_http/other]
    # Some instrumentations send a model's messages as log events.
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/beliefscope, otlp_http/other]
