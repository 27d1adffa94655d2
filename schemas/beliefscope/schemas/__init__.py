"""The model that every part shares, and its form on the wire.

The wire format and the JSON Schemas in `json/` are public. These Python modules are internal.
"""

__version__ = "0.1.0"
