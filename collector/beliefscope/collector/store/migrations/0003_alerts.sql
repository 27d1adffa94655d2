-- Imported runs page nobody.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS imported Bool;

-- Rules, silences, alerts, their runs and their deliveries, as JSON. They share a table so that an alert and its
-- messages are written in one insert, and so together or not at all. The open records are loaded at start.
CREATE TABLE IF NOT EXISTS alert_records (
    type LowCardinality(String),
    -- The alert that a run or a delivery belongs to.
    parent String,
    id String,
    is_open Bool,
    -- Empty once a record is of no further use.
    body String CODEC(ZSTD),
    created_at DateTime64(9, 'UTC'),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (type, parent, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;
