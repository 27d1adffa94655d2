-- Each subject's claims and settlements, as JSON. Rows are only added. A claim that is judged again gets another
-- row, and the one with the greatest (through, written_at) counts: `through` is the last span that it rests on.
CREATE TABLE IF NOT EXISTS ledger (
    project LowCardinality(String),
    subject String,
    id String,
    type LowCardinality(String),
    run_id String,
    through DateTime64(9, 'UTC'),
    written_at DateTime64(9, 'UTC'),
    body String CODEC(ZSTD)
)
ENGINE = MergeTree
ORDER BY (subject, project, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 256;

-- Derived. A row for each run and each subject that it is about (`is_own`) or has recalled.
CREATE TABLE IF NOT EXISTS subject_runs (
    project LowCardinality(String),
    subject String,
    run_id String,
    is_own Bool,
    agent LowCardinality(String),
    context String,
    is_turn Bool,
    started_at DateTime64(9, 'UTC'),
    ended_at DateTime64(9, 'UTC'),
    score Nullable(Float64),
    drifted Bool,
    -- JSON: for each key, the value that the run last recalled or stated, with when and in which step.
    held String CODEC(ZSTD),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (subject, project, run_id)
SETTINGS fsync_after_insert = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;
