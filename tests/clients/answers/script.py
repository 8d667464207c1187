"""Reads queries that are written one to a line, as `[? ][ZONE ]query`.

`?` lets logmill refuse the query. ZONE is a key of `ZONES`, and sets the session's time zone. Rows are compared in
order if the outermost query has an ORDER BY, which must then leave no visible ties.
"""

import re

from answers.judge import Query
from answers.tables import ZONES

LINE = re.compile(rf"(\? )?(?:({'|'.join(ZONES)}) )?(.+)")


def parse(script: str) -> list[Query]:
    lines = [LINE.fullmatch(line) for line in script.splitlines() if line.strip() and not line.startswith("--")]
    return [Query(line[3], ZONES[line[2] or "UTC"], is_ordered(line[3]), may_refuse=bool(line[1])) for line in lines]


def is_ordered(sql: str) -> bool:
    outermost, removed = re.subn(r"'[^']*'|\([^()']*\)", "", sql)
    return is_ordered(outermost) if removed else "order by" in sql.lower()
