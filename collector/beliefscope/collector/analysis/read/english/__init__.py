"""All that the built-in reader knows of English."""
