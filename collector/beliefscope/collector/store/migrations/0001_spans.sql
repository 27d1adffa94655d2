-- The source of truth: every span as it arrived. Spans that belong to no run have an empty run_id.
-- A span that was sent twice is here twice until a merge, so reads must deduplicate.
CREATE TABLE IF NOT EXISTS spans (
    project LowCardinality(String),
    run_id String,
    trace_id String,
    span_id String,
    parent_span_id String,
    name String CODEC(ZSTD),
    kind UInt8,
    started_at DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    ended_at DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    received_at DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    status_code UInt8,
    status_message String CODEC(ZSTD),
    -- JSON. `details` holds events, links, trace state and flags.
    attributes String CODEC(ZSTD),
    resource String CODEC(ZSTD),
    scope String CODEC(ZSTD),
    details String CODEC(ZSTD),
    -- Copied out of the attributes, for run_heads.
    role LowCardinality(String),
    agent LowCardinality(String),
    version LowCardinality(String),
    subject String,
    conversation String,
    parent_run_id String,
    root_run_id String,
    steps UInt32,
    ending LowCardinality(String),
    request String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(received_at)
PARTITION BY toYYYYMM(received_at)
ORDER BY (run_id, project, trace_id, span_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;

-- What the run list needs, without payloads. Only min and max, so that a span sent twice changes nothing. A tuple
-- is (when it was received, value), so the latest value wins. Runs with one `context` are analysed together.
CREATE TABLE IF NOT EXISTS run_heads (
    project LowCardinality(String),
    run_id String,
    agent SimpleAggregateFunction(max, Tuple(Int64, String)),
    version SimpleAggregateFunction(max, Tuple(Int64, String)),
    subject SimpleAggregateFunction(max, Tuple(Int64, String)),
    conversation SimpleAggregateFunction(max, String),
    parent_run_id SimpleAggregateFunction(max, String),
    context SimpleAggregateFunction(max, String),
    steps SimpleAggregateFunction(max, UInt32),
    ending SimpleAggregateFunction(max, Tuple(Int64, String)),
    request SimpleAggregateFunction(max, Tuple(Int64, String)),
    started_at SimpleAggregateFunction(min, DateTime64(9, 'UTC')),
    received_at SimpleAggregateFunction(max, DateTime64(9, 'UTC')),
    INDEX by_context context TYPE bloom_filter GRANULARITY 1
)
ENGINE = AggregatingMergeTree
ORDER BY (run_id, project)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;

CREATE MATERIALIZED VIEW IF NOT EXISTS run_heads_feed TO run_heads AS
WITH toUnixTimestamp64Nano(received_at) AS received, if(role = 'start', received, 0) AS begun
SELECT
    project, run_id, conversation, parent_run_id, steps, started_at, received_at,
    (begun, toString(s.agent)) AS agent,
    (begun, toString(s.version)) AS version,
    (begun, s.subject) AS subject,
    (begun, s.request) AS request,
    (if(role = 'end', received, 0), toString(s.ending)) AS ending,
    multiIf(
        conversation != '', concat('conversation:', conversation),
        root_run_id != '', concat('run:', root_run_id),
        parent_run_id != '', concat('run:', parent_run_id),
        concat('run:', run_id)
    ) AS context
FROM spans AS s
WHERE run_id != '';

-- Derived from spans. A verdict is current while its engine is, and no span has arrived after `through`.
CREATE TABLE IF NOT EXISTS verdicts (
    project LowCardinality(String),
    run_id String,
    engine_version LowCardinality(String),
    through DateTime64(9, 'UTC'),
    analyzed_at DateTime64(9, 'UTC'),
    steps UInt32,
    gap_count UInt32,
    score Float64,
    drifted Nullable(Bool),
    kind LowCardinality(String),
    summary String
)
ENGINE = ReplacingMergeTree(analyzed_at)
ORDER BY (run_id, project)
SETTINGS fsync_after_insert = 1, min_rows_to_fsync_after_merge = 1;
