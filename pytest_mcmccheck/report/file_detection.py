"""Detection of this plugin's own reports, the only files that a new report may replace."""

import json
import re
from pathlib import Path

HEAD_BYTE_COUNT = 4096
_HTML_HEAD = re.compile(
    rb'\s*<!DOCTYPE html>\s*<html lang="en">\s*<head>(\s*<meta [^>]*>)*\s*<title>mcmccheck \(seed'
)
_JSON_KEYS = {"format", "seed", "passed", "meaning", "false_alarm_chance", "results"}


def is_report(path: Path) -> bool:
    """Whether the regular file at ``path`` is a JSON or HTML report of this plugin."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTE_COUNT)
        if _HTML_HEAD.match(head):
            return True
        # A large data file is rejected without being parsed.
        if b'"passed"' not in head:
            return False
        try:
            content = json.loads(head + file.read())
        except ValueError:
            return False
    return isinstance(content, dict) and content.keys() >= _JSON_KEYS
