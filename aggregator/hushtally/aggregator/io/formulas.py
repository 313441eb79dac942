"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet."""

import re

# Text that is already guarded gets one more apostrophe, so that reading can always take one off.
_NEEDS_GUARD = re.compile(r"'*([\t\r\n]|\s*[=+@]|\s*-(?!\d+(\.\d+)?\Z))")


def guarded(text: str) -> str:
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell
