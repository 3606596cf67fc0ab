import subprocess
import sys


def test_the_models_need_no_optional_library():
    code = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "matplotlib", "dask", "pyreadstat", "openpyxl"]))
from fastfisher.cli.command import main
sys.exit(main([]))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
