"""The terminal summary, and the JSON and HTML reports."""
