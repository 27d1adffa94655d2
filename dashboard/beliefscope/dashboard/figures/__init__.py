"""Plotly figures, as plain data: building them from Plotly's classes takes longer than drawing them."""
