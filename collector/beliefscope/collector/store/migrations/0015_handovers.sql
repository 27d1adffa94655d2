-- For a hand-over that drifted, the runs that led to it. Their own verdicts needn't be written again when it arrives.
ALTER TABLE verdicts
    ADD COLUMN IF NOT EXISTS handed_by Array(String),
    ADD INDEX IF NOT EXISTS by_handed_by handed_by TYPE bloom_filter GRANULARITY 1;
