-- Each erasure that was asked for, as JSON. Once it is through, no row of it has the subject's name.
CREATE TABLE IF NOT EXISTS erasure_jobs (
    id String,
    project LowCardinality(String),
    names_subject Bool,
    is_done Bool,
    body String,
    requested_at DateTime64(9, 'UTC'),
    written_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- While a run that outlives an erasure may still get spans, salted digests of the phrases to keep out of them.
CREATE TABLE IF NOT EXISTS erased_phrases (
    project LowCardinality(String),
    context String,
    digests Array(UInt64),
    written_at DateTime64(9, 'UTC')
)
ENGINE = MergeTree
ORDER BY (context, project)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
