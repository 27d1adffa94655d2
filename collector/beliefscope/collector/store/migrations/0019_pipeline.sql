-- A verdict has what the run's pages show, as JSON, so that a list and a page can't disagree. `details` is empty where
-- a long run is still going and nobody has looked at it. `fingerprint` changes with whatever the row was made from.
-- Verdicts from before are of an older measures_version, and are worked out again.
ALTER TABLE verdicts
    ADD COLUMN IF NOT EXISTS fingerprint UInt64,
    ADD COLUMN IF NOT EXISTS is_detailed Bool,
    ADD COLUMN IF NOT EXISTS report String CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS handovers String CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS details String CODEC(ZSTD);

DROP TABLE IF EXISTS outlines SYNC;

-- The foreign traces that need no more translation, unless a span has arrived after `through`.
CREATE TABLE IF NOT EXISTS translated (
    project LowCardinality(String),
    trace_id String,
    version UInt16,
    through DateTime64(9, 'UTC'),
    INDEX by_time through TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(through)
ORDER BY (trace_id, project, version)
SETTINGS cleanup_delay_period = 3, max_cleanup_delay_period = 6, cleanup_delay_period_random_add = 1;

ALTER TABLE processes DROP COLUMN IF EXISTS part, DROP COLUMN IF EXISTS parts,
    DROP COLUMN IF EXISTS backlog, DROP COLUMN IF EXISTS synced;
