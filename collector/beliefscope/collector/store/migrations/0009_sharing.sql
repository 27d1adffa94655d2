-- With several writers, spans may become visible after others that were received later, so a time can't say whether a
-- verdict has seen them all. `arrivals` counts a run's spans, each time that one is sent, and a verdict repeats it.
ALTER TABLE run_heads ADD COLUMN IF NOT EXISTS arrivals SimpleAggregateFunction(sum, UInt64) DEFAULT 1;

ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS arrivals UInt64;

-- Processes that share the store learn of new rows by their times, and of a subject's waiting runs by its name.
ALTER TABLE run_heads
    ADD INDEX IF NOT EXISTS by_time received_at TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_subject subject.2 TYPE bloom_filter GRANULARITY 1;

ALTER TABLE verdicts ADD INDEX IF NOT EXISTS by_time analyzed_at TYPE minmax GRANULARITY 1;

-- Each process on a ClickHouse server writes its row every few seconds. `seen_at` is by the store's clock.
CREATE TABLE IF NOT EXISTS processes (
    id String,
    role LowCardinality(String),
    host String,
    -- A worker has share `part` of `parts`. Both are 0 for a process that has none.
    part UInt16,
    parts UInt16,
    -- A digest of its engine's version and tuning.
    engine String,
    -- How many runs it has yet to work out again, and the last `sync` notice that it has obeyed.
    backlog UInt64,
    synced Int64,
    is_up Bool,
    seen_at DateTime64(9, 'UTC') DEFAULT now64(9)
)
ENGINE = ReplacingMergeTree(seen_at)
ORDER BY id
TTL toDateTime(seen_at) + INTERVAL 1 DAY;

-- What one process asks of another.
CREATE TABLE IF NOT EXISTS notices (
    recipient LowCardinality(String),
    kind LowCardinality(String),
    project LowCardinality(String),
    name String,
    value Int64,
    written_at DateTime64(9, 'UTC'),
    INDEX by_time written_at TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (name, project, recipient, kind)
TTL toDateTime(written_at) + INTERVAL 7 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;
