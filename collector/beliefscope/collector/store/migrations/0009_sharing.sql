-- With several writers, spans may become visible after others that were received later, so a time can't say whether a
-- verdict has seen them all. `arrivals` counts a run's spans, each time that one is sent, and a verdict repeats it.
ALTER TABLE run_heads ADD COLUMN IF NOT EXISTS arrivals SimpleAggregateFunction(sum, UInt64) DEFAULT 1;

ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS arrivals UInt64;
