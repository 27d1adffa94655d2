"""The loads of pipeline_loads.py, and what they are made of."""
