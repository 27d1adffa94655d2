-- The key of the digests that the server puts in the place of secrets. The oldest counts, so that all processes agree.
-- What was written before it was made has not been masked.
CREATE TABLE IF NOT EXISTS mask_keys (
    key String,
    created_at DateTime64(9, 'UTC') DEFAULT now64(9)
)
ENGINE = ReplacingMergeTree
ORDER BY key
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;
