-- Every commit makes a part, which stays on disk after it is merged until a cleanup. By default that may be five
-- minutes away, and a burst of spans meanwhile takes several times the room that it needs.
ALTER TABLE spans MODIFY SETTING
    cleanup_delay_period = 3, max_cleanup_delay_period = 6, cleanup_delay_period_random_add = 1;

ALTER TABLE run_heads MODIFY SETTING
    cleanup_delay_period = 3, max_cleanup_delay_period = 6, cleanup_delay_period_random_add = 1;

ALTER TABLE verdicts MODIFY SETTING
    cleanup_delay_period = 3, max_cleanup_delay_period = 6, cleanup_delay_period_random_add = 1;

ALTER TABLE outlines MODIFY SETTING
    cleanup_delay_period = 3, max_cleanup_delay_period = 6, cleanup_delay_period_random_add = 1;
