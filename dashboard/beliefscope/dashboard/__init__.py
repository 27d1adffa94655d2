"""The dashboard. It reads only through the API."""
