import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastfisher as ff
from fastfisher.cli.command import main
from fastfisher.reading import grids, text
from fastfisher.reading.cases import Wishes, read_cases
from fastfisher.reading.options import Options

DATA = Path(__file__).parents[1] / "data"
VALUES = np.round(np.random.default_rng(0).normal([5, 1500], [2, 600], (30, 2)), 2)
LABELS = ["elm", "oak", "Café"] * 9 + [""] * 3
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
    "a mean and its spread below": CLEAN + "Mean,5.1,1500.1,\nSD,2.1,600.5,\n",
    "the header again": "\n".join([*LINES[:9], LINES[0], *LINES[9:]]),
    "thousands": re.sub(r",(\d)(\d{3}\.\d+)", r',"\1,\2"', CLEAN),
    "R's row names": CLEAN.removeprefix("id,"),
}


def read(path, label, ignore, options):
    return read_cases(path, Wishes(label, ignore), options)


def assert_is_the_table(cases):
    assert_array_equal(cases.X.to_numpy(), VALUES)
    assert cases.labels.fill_null("").to_list() == LABELS
    assert [cells.to_list() for cells in cases.texts.values()] == [IDS]


@pytest.mark.parametrize("form", list(SAME))
def test_a_table_as_people_save_it_reads_the_same(form, tmp_path):
    (tmp_path / "t.txt").write_bytes(SAME[form].encode())
    assert_is_the_table(read(tmp_path / "t.txt", "3", ["0"], Options()))


def test_a_very_wide_table_reads(tmp_path):
    values = np.random.default_rng(1).standard_normal((9, 3000))
    np.savetxt(tmp_path / "t.csv", np.c_[values, np.arange(9) % 2], "%.17g", ",")
    assert_array_equal(read(tmp_path / "t.csv", None, [], Options()).X, values)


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
    assert_is_the_table(read(tmp_path / "t.xlsx", "kind", ["id"], Options()))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="--sheet"):
        read(tmp_path / "t.xlsx", "kind", ["id"], Options())
    assert_is_the_table(read(tmp_path / "t.xlsx", "kind", ["id"], Options(sheet="trees")))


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
    assert_is_the_table(read(tmp_path / "t.txt", label, ["0"], options))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(5, "003,1.5x,7,oak"), "'width' holds what is not a number: '1.5x' on line 5"),
        (with_line(2, "003,nan,1_0,oak"), "'1_0' on line 2"),
        (with_line(5, '003,"1,234",7,oak'), "decimal mark.*'1,234' on line 5"),
        (with_line(5, "003,1,5,7,oak"), "line 5 has 5"),
        (with_line(5, "003,1e999,7,oak"), "'1e999' on line 5"),
        (with_line(5, '003,"1.5,7,oak'), "quotation mark.*line 5"),
        (with_line(5, "Second site"), "middle of the table: line 5"),
        (with_line(1, "0,400,410,kind"), "Line 1 could be a header"),
        ("003,x,x,oak\n" + BODY, "could be a header or data"),
        (with_line(2, "-,cm,g,-"), "both look like a header"),
        ("id;a;b;kind\n" + "1;1.234;987;x\n2;2.500;45;y\n" * 3, "decimals or for thousands"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("", "no table"),
        (
            "id,a,b,kind\n" + "".join(f"{k},1,{k},{k}.5\n" for k in range(9)),
            "does not hold classes",
        ),
        (re.sub("elm|Café", "oak", CLEAN), "only one class"),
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
    assert main([str(DATA / "wdbc.csv"), "--ignore", "case", "--out", str(tmp_path)]) == 0
    rows = predictions(tmp_path)
    assert [row["case"] for row in rows] == [str(k) for k in range(501, 570)]
    malignant = re.search(r"^  M: ([\d,\s]+)", printed, re.MULTILINE)[1].split(",")
    assert [500 + int(k) for k in malignant] == [int(r["case"]) for r in rows if r["answer"] == "M"]
    assert len(printed.partition("Conclusion")[2].splitlines()) < 20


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
    answers = {answer for row in rows for answer in list(row.values())[1:7]}
    assert "'=1+1" in answers <= {"elm", "'=1+1", "Café"}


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


CELLS = ["", "NA", "?", "nan", "-999", " 7 ", "1e3", '"8"', "-"]
NOTES = ["", "NA", "007", '"a, b; c"', '"two\nlines"', '"5"" pipe"', " padded ", "é"]


@given(
    seed=st.integers(0, 2**32 - 1),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    rate=st.sampled_from([0, 0.002, 0.05]),
    footer=st.booleans(),
)
def test_chunks_read_as_cells_do(tmp_path_factory, seed, separator, ending, rate, footer):
    rng, mark = np.random.default_rng(seed), "," if separator == ";" else "."
    values, notes = rng.normal(size=(900, 3)).round(3), ["ok"] * 900
    rows = [
        [note, *(str(v).replace(".", mark) for v in own), "ab"[i % 2]]
        for i, (note, own) in enumerate(zip(notes, values, strict=True))
    ]
    for i in np.flatnonzero(rng.random(900) < rate):
        cell, note = rng.choice(CELLS), rng.choice(NOTES)
        rows[i][0], rows[i][2] = note, cell
        notes[i] = next(csv.reader([note or '""']))[0].strip()
        values[i, 1] = {" 7 ": 7, "1e3": 1000, '"8"': 8}.get(cell, np.nan)
    lines = [separator.join(row) for row in [["note", "a", "b", "c", "kind"], *rows]]
    lines += ["", separator.join(["Total", "1", "2", "3", ""])] * footer
    path = tmp_path_factory.mktemp("chunks") / "t.csv"
    path.write_bytes((ending.join(lines) + ending).encode())
    by_chunk, taken = grids.Grid._by_chunk, []

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK", 300)
        patch.setattr(grids.Grid, "_by_chunk", lambda *a: taken.append(by_chunk(*a)) or taken[-1])
        cases = read(path, "kind", ["note"], Options(missing=("-999",)))

    assert_array_equal(cases.X["a", "b", "c"].to_numpy(), values)
    assert cases.texts["note"].to_list() == notes
    assert_array_equal(cases.lines, np.cumsum([2, *(1 + note.count("\n") for note in notes[:-1])]))
    assert any(columns is not None for columns in taken)
    assert not footer or taken[-1] is None


@pytest.mark.parametrize(
    ("row", "message"),
    [("1.5,x,a", "'x' on line 802"), ("1.5,inf,a", "'inf' on line 802"), ("1.5", "line 802 has 1")],
)
def test_a_fault_deep_in_a_file_is_found(row, message, tmp_path):
    rows = ["u,v,kind", *["1.5,2.5,a", "0.5,3.5,b"] * 400, row, "1.5,2.5,a"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "t.csv", None, [], Options())


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_statistics_packages_files_keep_gaps_and_value_labels(suffix, tmp_path):
    table = pd.DataFrame({"width": [1.5, np.nan, 2.5, 3.5], "kind": [1, 2, 2, 1]})
    labels = {} if suffix == "xpt" else {"variable_value_labels": {"kind": {1: "elm", 2: "oak"}}}
    write = getattr(pyreadstat, "write_xport" if suffix == "xpt" else f"write_{suffix}")
    write(table, str(tmp_path / f"t.{suffix}"), **labels)

    cases = read(tmp_path / f"t.{suffix}", "kind", [], Options())

    assert_array_equal(cases.X["width"], table["width"])
    assert cases.labels.to_list() == (["elm", "oak", "oak", "elm"] if labels else list("1221"))


@pytest.mark.parametrize("name", ["t.sav", "t.parquet", "t.arff", "t.csv.gz", "t.xlsx", "t.xls"])
def test_a_damaged_file_is_named(name, tmp_path, capsys):
    (tmp_path / name).write_bytes(b"not such a file\n" * 9)
    assert main([str(tmp_path / name)]) == 1
    assert name in capsys.readouterr().err


def test_a_table_of_categories_and_units_is_typed(tmp_path):
    colours, children = ["blue", "red", "red"], ["0", "1", "2", "3+", "3+"]
    rows = [f"{colours[k % 3]},{k}%,${k}.50,{children[k % 5]},{'ab'[k % 2]}" for k in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["colour,share,price,children,class", *rows]))
    cases = read(tmp_path / "t.csv", None, [], Options())
    assert cases.label == "class"
    assert cases.X.row(4) == ("red", 4.0, 4.5, "3+")


def test_lists_and_ranges_of_columns(tmp_path):
    header = ["a", "b-c", '"d,e"', "f", "g", "h", "kind"]
    rows = [",".join([*[f"{k}.5"] * 6, "ab"[k % 2]]) for k in range(9)]
    (tmp_path / "t.csv").write_text("\n".join([",".join(header), *rows]))
    assert read(tmp_path / "t.csv", None, ["0-2,g"], Options()).ignored == ["a", "b-c", "d,e", "g"]
    assert read(tmp_path / "t.csv", None, ["d,e", "b-c", "g-h"], Options()).ignored[:2] == [
        "b-c",
        "d,e",
    ]


def test_an_empty_missing_code_keeps_na_as_a_label(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("elm", "NA"), encoding="utf-8")
    assert read(tmp_path / "t.csv", "kind", ["id"], Options()).labels.null_count() == 12
    assert read(tmp_path / "t.csv", "kind", ["id"], Options(missing=("",))).labels[0] == "NA"


@pytest.mark.parametrize("positive", ["B", "M"])
def test_the_equation_file_gives_the_answers_at_the_cut_off(positive, tmp_path):
    options = ["--sensitivity", "0.99", "--positive", positive, "--out", str(tmp_path)]
    assert main([str(DATA / "wdbc.csv"), *options]) == 0
    study, table = ff.load(tmp_path / "model.ffm"), pd.read_csv(DATA / "wdbc.csv")
    terms = pd.read_csv(tmp_path / "equation.csv").query(f"model == '{study.best} at the cut-off'")

    sums = table.assign(constant=1)[terms["term"]].to_numpy() @ terms["coefficient"].to_numpy()

    assert_array_equal(np.where(sums > 0, "M", "B"), study.predict(table))
