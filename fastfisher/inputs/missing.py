"""How people and programs write a missing value."""

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV"]

MISSING_TEXTS = frozenset(
    ["", "NA", "N/A", "n/a", "NaN", "nan", "?", "<NA>", "NULL", "\\N", *_SPREADSHEET_ERRORS]
)
# Among categories these may be meant.
MISSING_NUMBERS = MISSING_TEXTS | {"na", "NAN", "n.a.", "null", "None", "missing", ".", "-", "–"}
