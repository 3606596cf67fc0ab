import re
import subprocess
import sys
from pathlib import Path

import fastfisher as ff

PACKAGE = Path(ff.__file__).parent


def test_imports_point_the_way_the_architecture_page_says():
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`\w+(?:\.py|/)`.*?) \|", page, re.MULTILINE)
    level = {name: k for k, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for path in PACKAGE.rglob("[a-z]*.py"):
        top, *rest = path.relative_to(PACKAGE).with_suffix("").parts
        imports = rf"from \.{{{1 + len(rest)}}}(?: import )?([a-z]\w*)"
        for name in re.findall(imports, path.read_text(encoding="utf-8")):
            assert level[name] < level[top], f"{path.name} imports {name}"


def test_the_models_need_no_optional_library():
    code = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "dask", "polars", "openpyxl"]))
from fastfisher.cli.command import main
sys.exit(main([]))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
