"""The queries of docs/sql.md, by heading."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
RECIPES = dict(
    re.findall(r"### ([^\n]+).*?```sql\n(.*?)```", (DOCS / "sql.md").read_text(), re.DOTALL)
)
