import gc
import weakref


class Row(list):
    """One that a weak reference can follow."""


def test_rows_are_freed_once_they_are_written_without_a_garbage_collection(store):
    sql, rows = store.sql, [Row(["a digest", 1, 2])]
    written = weakref.ref(rows[0])
    gc.disable()
    try:
        sql.insert("tombstones", ["digest", "began_before", "written_at"], rows)
        del rows
        assert written() is None
    finally:
        gc.enable()
    assert sql.rows("SELECT digest FROM tombstones") == [("a digest",)]
