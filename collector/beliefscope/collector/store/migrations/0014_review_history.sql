-- No review replaces another any more: `entry` rises with each, and is 0 for one from before. An empty verdict takes
-- one back. `leaves` is the entry that is in force after this one, which is its own unless it brings another back.
ALTER TABLE reviews
    ADD COLUMN IF NOT EXISTS reviewer String,
    ADD COLUMN IF NOT EXISTS entry Int64,
    ADD COLUMN IF NOT EXISTS leaves Int64,
    MODIFY ORDER BY (run_id, project, type, target, entry);
