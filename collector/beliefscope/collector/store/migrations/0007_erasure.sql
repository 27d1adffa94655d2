-- A digest of each subject, run, conversation and trace that was erased, so that late spans don't bring it back.
-- It bars what began before `began_before`, which is 0 once the name is in use again.
CREATE TABLE IF NOT EXISTS tombstones (
    digest String,
    began_before Int64,
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY digest
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- What the erasure under way has to remove, so that it can go on after a crash. Empty at all other times.
-- Deletions refer to this table because ClickHouse keeps their text, which therefore mustn't name anyone.
CREATE TABLE IF NOT EXISTS erasing (
    project String,
    kind LowCardinality(String),
    name String,
    horizon Int64
)
ENGINE = ReplacingMergeTree
ORDER BY (kind, project, name)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
