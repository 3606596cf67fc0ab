import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from fastfisher.cli.command import main
from fastfisher.reading.cases import read_cases
from fastfisher.reading.cells import Options

DATA = Path(__file__).parents[1] / "data"
VALUES = np.round(np.random.default_rng(0).normal([5, 1500], [2, 600], (30, 2)), 2)
LABELS = ["NA", "oak", "Café"] * 9 + [""] * 3
IDS = [f"{k:03}" for k in range(30)]
LINES = ["id,width,mass,kind"] + [
    f"{i},{a},{b},{k}" for i, (a, b), k in zip(IDS, VALUES, LABELS, strict=True)
]
CLEAN = "\n".join(LINES) + "\n"
BODY = CLEAN.split("\n", 1)[1]


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number:]])


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "spaces": CLEAN.replace(",", "   "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "titles": "Survey of trees, 2024\nMade on 3 May\n\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "stray spaces": CLEAN.replace(",", " , "),
    "rules": "\n".join(["=====", LINES[0], "---,---,---,---", *LINES[1:9], "*" * 40, *LINES[9:]]),
    "no header": BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "an empty first column": "," + CLEAN.replace("\n", "\n,"),
    "a note and a total below": CLEAN + "Total,150.5,45000.1,\nSource: the survey\n",
    "the header again": "\n".join([*LINES[:9], LINES[0], *LINES[9:]]),
    "thousands": re.sub(r",(\d)(\d{3}\.\d+)", r',"\1,\2"', CLEAN),
    "R's row names": CLEAN.removeprefix("id,"),
}


def assert_is_the_table(cases):
    assert_array_equal(cases.X, VALUES)
    assert cases.labels.tolist() == LABELS
    assert list(cases.kept.values()) == [IDS]


@pytest.mark.parametrize("form", list(SAME))
def test_a_table_as_people_save_it_reads_the_same(form, tmp_path):
    (tmp_path / "t.txt").write_bytes(SAME[form].encode())
    assert_is_the_table(read_cases(tmp_path / "t.txt", "3", ["0"], Options()))


def test_a_very_wide_table_reads(tmp_path):
    values = np.random.default_rng(1).standard_normal((9, 3000))
    np.savetxt(tmp_path / "t.csv", np.c_[values, np.arange(9) % 2], "%.17g", ",")
    assert_array_equal(read_cases(tmp_path / "t.csv", None, [], Options()).X, values)


def test_a_workbook_reads_the_same(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Please cite us"])
    sheet = book.create_sheet("trees")
    for row in [
        ["Survey"],
        [],
        LINES[0].split(","),
        *zip(IDS, *VALUES.T.tolist(), LABELS, strict=True),
    ]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_is_the_table(read_cases(tmp_path / "t.xlsx", "kind", ["id"], Options()))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="--sheet"):
        read_cases(tmp_path / "t.xlsx", "kind", ["id"], Options())
    assert_is_the_table(read_cases(tmp_path / "t.xlsx", "kind", ["id"], Options(sheet="trees")))


@pytest.mark.parametrize(
    ("content", "label", "options"),
    [
        (CLEAN.encode("cp1252"), "kind", Options(encoding="cp1252")),
        (CLEAN.replace(",", ":").encode(), "kind", Options(sep=":")),
        (("1,2,3,4\n" + CLEAN).encode(), "3", Options(skip=1)),
        (with_line(1, "0,400,410,kind").encode(), "kind", Options()),
        (with_line(1, "0,400,410,kind").encode(), "3", Options(header=True)),
    ],
)
def test_options_settle_what_is_ambiguous(content, label, options, tmp_path):
    (tmp_path / "t.txt").write_bytes(content)
    assert_is_the_table(read_cases(tmp_path / "t.txt", label, ["0"], options))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(5, "003,n/a,7,oak"), r"Line 5, column 1 \('width'\) holds 'n/a'"),
        (with_line(5, "003,1.5,,oak"), r"Line 5, column 2 \('mass'\) is empty"),
        (with_line(2, "003,nan,1_0,oak"), "Line 2.*'nan'"),
        (with_line(5, '003,"1,234",7,oak'), "Line 5.*decimal mark"),
        (with_line(5, "003,1,5,7,oak"), "Line 5 has 5 cells"),
        (with_line(5, "003,1e999,7,oak"), "Line 5.*too large"),
        (with_line(5, '003,"1.5,7,oak'), "Line 5.*quotation mark"),
        (with_line(5, "Second site"), "Line 5.*middle of the table"),
        (with_line(1, "0,400,410,kind"), "Line 1 could be a header"),
        ("003,?,?,oak\n" + BODY, "could be a header or data"),
        (with_line(2, "-,cm,g,-"), "both look like a header"),
        ("id;a;b;kind\n" + "1;1.234;987;x\n2;2.500;45;y\n" * 3, "decimals or for thousands"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("", "no table of numbers"),
        (
            "id,a,b,kind\n" + "".join(f"{k},1,{k},{k}.5\n" for k in range(9)),
            "does not hold classes",
        ),
        (re.sub("NA|Café", "oak", CLEAN), "only one class"),
    ],
)
def test_a_bad_table_gets_one_line_that_names_the_cause(content, message, tmp_path, capsys):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert main([str(tmp_path / "t.csv"), "--label", "3", "--ignore", "0"]) == 1
    [line] = [line for line in capsys.readouterr().err.splitlines() if "compiling" not in line]
    assert re.search(message, line)


def test_a_missing_file_and_an_unknown_column(tmp_path, capsys):
    assert main([str(tmp_path / "absent.csv")]) == 1
    assert "absent.csv: No such file" in capsys.readouterr().err
    assert main([str(DATA / "wdbc.csv"), "--label", "outcome"]) == 1
    assert "no column 'outcome'" in capsys.readouterr().err


def predictions(folder):
    with (folder / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_bundled_run_and_its_file_diagnose_alike(tmp_path, capsys):
    assert main([]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"Hard-margin SVM +29 ", printed)
    assert main([str(DATA / "wdbc.csv"), "--ignore", "case", "--out", str(tmp_path)]) == 0
    rows = predictions(tmp_path)
    assert [row["case"] for row in rows] == [str(k) for k in range(501, 570)]
    bundled = re.findall(r"^  \d+ +((?:[BM] *){7})", printed, re.MULTILINE)
    assert [line.split() for line in bundled] == [list(row.values())[1:8] for row in rows]


def test_predictions_keep_ids_and_text_stays_text(tmp_path):
    (tmp_path / "t.csv").write_text(
        CLEAN.replace("oak", "=1+1").replace(",\n", ",?\n"), encoding="utf-8"
    )
    (tmp_path / "more.csv").write_text(
        "mass,id,width\n1500,@cmd,5\n1400,中,4.5\n", encoding="utf-8"
    )
    arguments = [
        str(tmp_path / "t.csv"),
        "--ignore",
        "id",
        "--unknown",
        "?",
        "--out",
        str(tmp_path),
    ]
    assert main([*arguments, "--predict", str(tmp_path / "more.csv")]) == 0
    rows = predictions(tmp_path)
    assert [row["id"] for row in rows] == ["027", "028", "029", "'@cmd", "中"]
    answers = {answer for row in rows for answer in list(row.values())[1:-2]}
    assert "'=1+1" in answers <= {"NA", "'=1+1", "Café"}


def test_no_run_overwrites_its_input_or_spoils_earlier_output(tmp_path):
    table, report = tmp_path / "predictions.csv", tmp_path / "report.html"
    table.write_text(CLEAN, encoding="utf-8")
    report.write_text("earlier")
    assert main([str(table), "--ignore", "id", "--out", str(tmp_path)]) == 1
    assert table.read_text(encoding="utf-8") == CLEAN
    table = table.rename(tmp_path / "t.csv")
    (tmp_path / "predictions.csv").mkdir()  # So that the second file cannot be written.
    assert main([str(table), "--ignore", "id", "--out", str(tmp_path)]) == 1
    assert report.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3
