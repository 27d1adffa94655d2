-- A verdict gets a digest of its run, so that lists and statistics read one row for each run and no spans.
-- Verdicts from before have measures_version 0, and are worked out again.
ALTER TABLE verdicts
    ADD COLUMN IF NOT EXISTS measures_version UInt16,
    ADD COLUMN IF NOT EXISTS agent LowCardinality(String),
    ADD COLUMN IF NOT EXISTS version LowCardinality(String),
    ADD COLUMN IF NOT EXISTS subject String,
    ADD COLUMN IF NOT EXISTS started_at DateTime64(9, 'UTC'),
    -- Empty unless the run failed.
    ADD COLUMN IF NOT EXISTS fault LowCardinality(String),
    ADD COLUMN IF NOT EXISTS recall Nullable(Float64),
    ADD COLUMN IF NOT EXISTS rollbacks Nullable(UInt32),
    ADD COLUMN IF NOT EXISTS rollback_signal LowCardinality(String),
    ADD COLUMN IF NOT EXISTS gain Nullable(Float64),
    ADD COLUMN IF NOT EXISTS bits Nullable(Float64),
    ADD COLUMN IF NOT EXISTS calls UInt32,
    -- Whether content capture was off.
    ADD COLUMN IF NOT EXISTS withheld Bool,
    -- A hash of what the run began with, or 0, and hashes of the tools that it called.
    ADD COLUMN IF NOT EXISTS input UInt64,
    ADD COLUMN IF NOT EXISTS path Array(UInt32) CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS findings Array(Tuple(
        id String, kind String, tool String, belief String, pattern String, step UInt32, score Float64, summary String
    )) CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS tools Array(Tuple(
        name String, calls UInt32, failures UInt32, writes Bool, characters UInt64,
        measured UInt32, useful UInt32, changes Float64, bits Nullable(Float64)
    )) CODEC(ZSTD),
    -- The calls that people are asked to rate.
    ADD COLUMN IF NOT EXISTS decisions Array(Tuple(id String, step UInt32, tool String)) CODEC(ZSTD),
    -- For search: each key with each value that it has had, in lower case.
    ADD COLUMN IF NOT EXISTS beliefs Array(String) CODEC(ZSTD);

-- Derived. The timeline and the measures, as JSON, of a run that is too large to analyse while someone waits.
CREATE TABLE IF NOT EXISTS outlines (
    project LowCardinality(String),
    run_id String,
    revision String,
    timeline String CODEC(ZSTD),
    measures String CODEC(ZSTD),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project)
SETTINGS index_granularity = 8, fsync_after_insert = 1, min_rows_to_fsync_after_merge = 1;

-- What people said, which nothing can work out again. The latest word counts, and an empty verdict takes one back.
CREATE TABLE IF NOT EXISTS reviews (
    project LowCardinality(String),
    run_id String,
    type LowCardinality(String),
    target String,
    verdict LowCardinality(String),
    note String,
    step UInt32,
    about String,
    -- The call that a finding blamed when it was reviewed.
    culprit Nullable(String),
    reviewed_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(reviewed_at)
ORDER BY (run_id, project, type, target)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
