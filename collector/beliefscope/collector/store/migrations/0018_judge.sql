-- Each verified answer of the judge, as JSON. It was paid for, so reanalysis leaves it alone.
CREATE TABLE IF NOT EXISTS judgements (
    project LowCardinality(String),
    run_id String,
    id String,
    body String CODEC(ZSTD),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 256;

-- The last word on judging a run: that someone asked for it, or why a model gave no usable answer.
CREATE TABLE IF NOT EXISTS judge_attempts (
    project LowCardinality(String),
    run_id String,
    is_requested Bool,
    model LowCardinality(String),
    failure String,
    failures UInt8,
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;

-- A row for each start with other settings for the judge, which are JSON, or empty if it is off. They tell which runs
-- were stored while it was on, and tell workers which runs are in the sample.
CREATE TABLE IF NOT EXISTS judge_setups (
    since DateTime64(9, 'UTC'),
    settings String
)
ENGINE = ReplacingMergeTree
ORDER BY since
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- `judge_reason` is empty for a run that is judged in full, and `judge_due` is when to ask about it, or 0. A verdict has
-- seen the judgements and attempts that were written up to `judged_through`. `finding_tiers` goes with `findings`, and
-- has '+judge' where both tiers found one.
ALTER TABLE verdicts
    ADD COLUMN IF NOT EXISTS finding_tiers Array(LowCardinality(String)),
    ADD COLUMN IF NOT EXISTS judge_status LowCardinality(String) DEFAULT 'unjudged',
    ADD COLUMN IF NOT EXISTS judge_reason LowCardinality(String) DEFAULT 'stored_earlier',
    ADD COLUMN IF NOT EXISTS judge_due Int64,
    ADD COLUMN IF NOT EXISTS judge_priority UInt8,
    ADD COLUMN IF NOT EXISTS judge_tokens UInt64,
    ADD COLUMN IF NOT EXISTS judge_dropped Map(String, UInt32),
    ADD COLUMN IF NOT EXISTS judged_through Int64;

-- The run drifted, and no finding of another tier is strong enough for that. Rates read this, and not the arrays.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS judge_only Bool MATERIALIZED ifNull(drifted, false)
    AND has(finding_tiers, 'judge')
    AND NOT arrayExists(at -> findings[at].score >= 0.5 AND finding_tiers[at] != 'judge', arrayEnumerate(finding_tiers));
