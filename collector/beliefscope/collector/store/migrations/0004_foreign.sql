-- Spans of other instrumentation are translated into runs. Those received up to `through` are done, by the
-- translation of this `version`, which first ran at `begun`.
CREATE TABLE IF NOT EXISTS translation (
    version UInt16,
    begun DateTime64(9, 'UTC'),
    through DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(through)
ORDER BY version;

-- Which traces, each of one model call, make up one run. A link is a digest of a tool call's id, or the thread's name.
CREATE TABLE IF NOT EXISTS threads (
    project LowCardinality(String),
    link String,
    thread String,
    trace_id String
)
ENGINE = ReplacingMergeTree
ORDER BY (link, project, trace_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, index_granularity = 1024;

-- A translated run may learn of its conversation only from its last span.
ALTER TABLE run_heads ADD INDEX IF NOT EXISTS by_conversation conversation TYPE bloom_filter GRANULARITY 1;
