-- What a language model made of each step. It was paid for, so reanalysis leaves it alone.
CREATE TABLE IF NOT EXISTS extracted_steps (
    project LowCardinality(String),
    run_id String,
    step UInt32,
    -- Digests. A row counts only while its step has the same text; the same question is asked only once.
    text_digest String,
    question_digest String,
    model LowCardinality(String),
    -- JSON
    beliefs String CODEC(ZSTD),
    dropped UInt32,
    failure String,
    written_at DateTime64(9, 'UTC'),
    INDEX by_question question_digest TYPE bloom_filter GRANULARITY 1
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project, step)
SETTINGS fsync_after_insert = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;

-- The runs that needn't be opened again at start, unless a span has arrived after `through`.
CREATE TABLE IF NOT EXISTS extracted_runs (
    project LowCardinality(String),
    run_id String,
    through DateTime64(9, 'UTC'),
    -- If some steps failed, the model that they failed with; '*' if any model may be asked again.
    failed_with LowCardinality(String),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project);

-- A request's greatest possible cost is written before it is sent, and replaced by the real one afterwards.
CREATE TABLE IF NOT EXISTS extraction_spending (
    -- In UTC, counted from 1970.
    day UInt32,
    request_id String,
    tokens UInt64,
    is_settled UInt8
)
ENGINE = ReplacingMergeTree(is_settled)
ORDER BY (day, request_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
