-- What each replay of a run found, as JSON. Nothing can work it out again.
CREATE TABLE IF NOT EXISTS replays (
    project LowCardinality(String),
    run_id String,
    id String,
    body String CODEC(ZSTD),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- One trial from each arm of a replay, as a JSON list of spans. They are kept apart from `spans`, so that no list,
-- statistic, alert or ledger ever sees them. `run_id` is the run that was replayed, and `trial_ids` are their own.
CREATE TABLE IF NOT EXISTS trials (
    project LowCardinality(String),
    run_id String,
    replay_id String,
    arm LowCardinality(String),
    trial_ids Array(String),
    spans String CODEC(ZSTD),
    written_at DateTime64(9, 'UTC'),
    INDEX by_trial trial_ids TYPE bloom_filter GRANULARITY 1
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (run_id, project, replay_id, arm)
SETTINGS index_granularity = 8, fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
