-- The kinds and the tools that a digest names: for each, `k` or `t`, its name in hexadecimal, and a space. Runs share
-- few such values, so a filter and its choices read one number for each run. Older rows work it out until a merge.
-- ClickHouse 25.8 would take `f.tool` here for a column's name.
ALTER TABLE verdicts ADD COLUMN IF NOT EXISTS kinds_and_tools LowCardinality(String) MATERIALIZED arrayStringConcat(
    arraySort(arrayDistinct(arrayConcat(
        arrayMap(f -> concat('k', hex(tupleElement(f, 'kind')), ' '), findings),
        arrayMap(f -> concat('t', hex(tupleElement(f, 'tool')), ' '), findings),
        arrayMap(t -> concat('t', hex(tupleElement(t, 'name')), ' '), tools)
    )))
);
