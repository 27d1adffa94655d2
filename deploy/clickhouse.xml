<!-- By default ClickHouse keeps most of its system.*_log tables for ever, and they grow even while it is idle. -->
<clickhouse>
    <aggregated_zookeeper_log><ttl>event_date + INTERVAL 3 DAY</ttl></aggregated_zookeeper_log>
    <asynchronous_insert_log><ttl>event_date + INTERVAL 3 DAY</ttl></asynchronous_insert_log>
    <asynchronous_metric_log><ttl>event_date + INTERVAL 3 DAY</ttl></asynchronous_metric_log>
    <background_schedule_pool_log><ttl>event_date + INTERVAL 3 DAY</ttl></background_schedule_pool_log>
    <backup_log><ttl>event_date + INTERVAL 3 DAY</ttl></backup_log>
    <blob_storage_log><ttl>event_date + INTERVAL 3 DAY</ttl></blob_storage_log>
    <crash_log><ttl>event_date + INTERVAL 3 DAY</ttl></crash_log>
    <error_log><ttl>event_date + INTERVAL 3 DAY</ttl></error_log>
    <metric_log><ttl>event_date + INTERVAL 3 DAY</ttl></metric_log>
    <part_log><ttl>event_date + INTERVAL 3 DAY</ttl></part_log>
    <processors_profile_log><ttl>event_date + INTERVAL 3 DAY</ttl></processors_profile_log>
    <query_log><ttl>event_date + INTERVAL 3 DAY</ttl></query_log>
    <query_metric_log><ttl>event_date + INTERVAL 3 DAY</ttl></query_metric_log>
    <query_thread_log><ttl>event_date + INTERVAL 3 DAY</ttl></query_thread_log>
    <query_views_log><ttl>event_date + INTERVAL 3 DAY</ttl></query_views_log>
    <s3queue_log><ttl>event_date + INTERVAL 3 DAY</ttl></s3queue_log>
    <text_log><ttl>event_date + INTERVAL 3 DAY</ttl></text_log>
    <trace_log><ttl>event_date + INTERVAL 3 DAY</ttl></trace_log>
    <zookeeper_connection_log><ttl>event_date + INTERVAL 3 DAY</ttl></zookeeper_connection_log>
    <!-- The image gives this one an engine, and ClickHouse won't start with a ttl beside an engine. -->
    <opentelemetry_span_log>
        <engine>
            ENGINE = MergeTree PARTITION BY toYYYYMM(finish_date) ORDER BY (finish_date, finish_time_us)
            TTL finish_date + INTERVAL 3 DAY
        </engine>
    </opentelemetry_span_log>
</clickhouse>
