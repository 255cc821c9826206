import csv
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.data.cells import as_text
from rubric_opt.data.labels import read_labels
from rubric_opt.data.sheets import write_sheet

CHOICES = {"label": ["pass", "fail, badly"]}
FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "'=1", "#N/A"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, texts):
    rows = [{"id": f"00{n}", "output": text, "label": "pass"} for n, text in enumerate(texts)]
    write_sheet(name, rows, choices=CHOICES, guidance="=Read the\noutput\nlabel")


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv"])
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(texts=st.lists(st.text(), min_size=1, max_size=20))
@example(texts=[*FORMULAS, "_x0041_x0042_", "_x005F_", " a\r\nb\x00\x1b\uffff ", "1e5", "\ud83d"])
def test_text_reads_back_as_it_was_written(name, texts):
    write(name, texts)
    items = read_labels(name, Criterion(name="any", fields=("output",))).items
    assert [(item.id, item.fields["output"]) for item in items] == [
        (f"00{n}", as_text(text)) for n, text in enumerate(texts)
    ]


def test_no_cell_is_a_formula():
    write("sheet.xlsx", FORMULAS)
    write("sheet.csv", FORMULAS)
    cells = [cell for tab in load_workbook("sheet.xlsx") for row in tab.rows for cell in row]
    assert {cell.data_type for cell in cells} == {"s"}
    with Path("sheet.csv").open(encoding="utf-8-sig") as file:
        assert {row["output"][0] for row in csv.DictReader(file)} == {"'", "#"}


def test_raters_get_a_drop_down_and_the_guidance():
    write("sheet.xlsx", "ab")
    book = load_workbook("sheet.xlsx")
    [rule] = book.active.data_validations.dataValidation
    tab, cells = rule.formula1.split("!")
    assert (str(rule.sqref), [c.value for c in book[tab][cells][0]]) == ("C2:C3", CHOICES["label"])
    assert book["Guidance"]["A1"].value == "=Read the"
    write("sheet.csv", "ab")
    assert "fail, badly" in Path("sheet.guidance.txt").read_text()


def test_text_that_excel_would_cut_is_refused_and_the_old_sheet_stays():
    write("sheet.xlsx", "a")
    before = Path("sheet.xlsx").read_bytes()
    with pytest.raises(InputError, match=r"\.csv"):
        write("sheet.xlsx", ["x" * 40_000])
    assert [path.read_bytes() for path in Path().iterdir()] == [before]
