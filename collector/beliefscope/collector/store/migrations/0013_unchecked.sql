-- Why a run with no finding can't be called clean, or empty. Such a run has no `drifted`, and yet is analysed.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS unchecked LowCardinality(String);
