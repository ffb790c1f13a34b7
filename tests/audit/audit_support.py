"""Reading what a report gives."""

import json


def saved_report(folder):
    """Return the content of a folder's report.json."""
    return json.loads((folder / "report.json").read_bytes())


def by_lang(table, column):
    """Return one column of a report's table, by language label."""
    return dict(table.select("lang", column).rows())
