"""Tables of any length. Their cells are drawn by assets/cells.js, which only ever makes text of a value."""

from typing import Any

import dash_ag_grid as dag
from dash.development.base_component import Component

Column = dict[str, Any]


def column(field: str, heading: str, width: int | None = None, cell: str | None = None, **options: Any) -> Column:
    """With no width, it takes what room is left."""
    size = {"width": width} if width else {"flex": 1, "minWidth": 180}
    return {"field": field, "headerName": heading, **size, **({"cellRenderer": cell} if cell else {}), **options}


def figure(field: str, heading: str, width: int, spelled: str = "count", **options: Any) -> Column:
    """A number, `spelled` as a count, a decimal or a percent."""
    numeric = {"type": "rightAligned", "cellRendererParams": {"spelled": spelled}, "sortingOrder": ["desc", "asc"]}
    return column(field, heading, width, "Figure", **numeric, **options)


def sorted_by(columns: list[Column], field: str, order: str) -> list[Column]:
    return [each | {"initialSort": order} if each["field"] == field else each for each in columns]


def grid(
    grid_id: str | dict[str, str],
    columns: list[Column],
    rows: list[dict[str, Any]] | None = None,
    height: str | None = None,
    scroll_to: int | None = None,
    **options: Any,
) -> Component:
    """With a height it scrolls, and draws only the rows in view. A row's `tone` is its CSS class."""
    settings = {
        "domLayout": "normal" if height else "autoHeight",
        "rowHeight": 36,
        "headerHeight": 34,
        "animateRows": False,
        "enableCellTextSelection": True,
        "suppressCellFocus": True,
        "suppressMultiSort": True,
        "suppressMovableColumns": True,
        "suppressScrollOnNewData": True,
        "tooltipShowDelay": 400,
        "getRowClass": {"function": "params.data.tone"},
    }
    made: Component = dag.AgGrid(
        id=grid_id,
        columnDefs=columns,
        rowData=rows,
        defaultColDef={"sortable": False, "cellDataType": False},
        dashGridOptions=settings | options,
        style={"height": height},
        className="grid",
        **({} if scroll_to is None else {"scrollTo": {"rowIndex": scroll_to, "rowPosition": "middle"}}),
    )
    return made
