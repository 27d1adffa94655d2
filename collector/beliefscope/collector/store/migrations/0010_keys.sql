-- API keys. Only a SHA-256 digest of each is kept. A revoked key's row outranks the first one whatever the clocks say,
-- since that has 1970 for `revoked_at`.
CREATE TABLE IF NOT EXISTS api_keys (
    id String,
    digest String,
    name String,
    role LowCardinality(String),
    -- Empty for all projects.
    project String,
    agents Array(String),
    created_at DateTime64(9, 'UTC'),
    revoked_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(revoked_at)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
