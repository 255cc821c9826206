"""The same labels give the same items, in whatever form they arrive."""

import csv
import gzip
import json
import subprocess
import sys
import tracemalloc

import openpyxl
import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.errors import InputError
from rubric_opt.data.labels import read_labels, read_outputs
from rubric_opt.data.rows import read_rows

CRITERION = Criterion(name="helpful")
HEADER = ["id", "question", "answer", "label", "comment"]
CELLS = [
    ["007", "Où est le café ?", "Près de la gare, à gauche.", "pass", None],
    ["008", "Code?", "NA", "fail", 'Says "NA" only'],
    ["009", "步骤?", "  One; two\nthree", "fail", "太短"],
    ["010", "Formula?", "=SUM(A1:A2)", "pass", None],
    ["011", "Agent?", "007", None, None],
]
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]


def write_csv(path, *, above=(), below=(), encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([*above, HEADER, *CELLS, *below])


def write_text(render):
    return lambda path: path.write_text(render(), encoding="utf-8")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for cells in rows:
            sheet.append(cells)
    book.save(path)
    return book


def assert_is_the_sample(labels):
    read = [[i.id, *i.fields.values(), i.passed, list(i.rationales)] for i in labels.items]
    assert read == [
        [*cells[:3], cells[3] == "pass", [cells[4]] if cells[4] else []] for cells in CELLS[:4]
    ]
    assert labels.unlabelled == 1


WRITERS = {
    "plain.csv": write_csv,
    "bom.csv": lambda path: write_csv(path, encoding="utf-8-sig"),
    "semicolons.csv": lambda path: write_csv(path, delimiter=";", above=[["sep=", ""]]),
    "pipes.txt": lambda path: write_csv(path, delimiter="|", quoting=csv.QUOTE_ALL),
    "tabs.tsv": lambda path: write_csv(path, delimiter="\t"),
    "titled.CSV": lambda path: write_csv(path, above=[["Review, March"], ["Annotator", "a"], []]),
    "gaps.csv": lambda path: write_csv(path, below=[[], [""] * 5, HEADER]),
    "indexed.csv": lambda path: pd.DataFrame(ROWS).to_csv(path),
    "lines.jsonl": write_text(lambda: "\ufeff" + "\r\n\n".join(map(json.dumps, ROWS))),
    "lines.json": write_text(lambda: "\n".join(map(json.dumps, ROWS))),
    "list.json": write_text(lambda: json.dumps(ROWS, indent=2)),
    "list.jsonl": write_text(lambda: json.dumps(ROWS)),
    "wrapped.json": write_text(lambda: json.dumps({"notes": "March", "data": ROWS})),
    "lists.json": write_text(lambda: json.dumps({k: [row[k] for row in ROWS] for k in HEADER})),
    "by_id.json": write_text(lambda: json.dumps({row["id"]: row for row in ROWS})),
    "columns.json": lambda path: pd.DataFrame(ROWS).to_json(path),
    "split.json": lambda path: pd.DataFrame(ROWS).to_json(path, orient="split"),
    "list.yaml": write_text(lambda: yaml.safe_dump(ROWS).replace("'007'", "007")),
    "frame.parquet": lambda path: pd.DataFrame(ROWS).to_parquet(path),
    "frame.xlsx": lambda path: pd.DataFrame(ROWS).to_excel(path),
    "titled.xlsx": lambda path: workbook(
        path, Guide=[["Label", "Say if it helps"]], Ratings=[["March"], [], HEADER, *CELLS]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_gives_the_same_items(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_sample(read_labels(name, CRITERION, root=tmp_path))


@pytest.mark.parametrize(
    "source",
    [ROWS, pd.DataFrame(ROWS), pd.DataFrame(ROWS).convert_dtypes().set_index("id")],
    ids=["dicts", "frame", "indexed"],
)
def test_objects_give_the_same_items(source):
    assert_is_the_sample(read_labels(source, CRITERION))


def test_datasets_are_read_by_their_class_names(tmp_path):
    from datasets import ClassLabel, Dataset, DatasetDict

    numbered = [row | {"label": {"pass": 0, "fail": 1, None: -1}[row["label"]]} for row in ROWS]
    dataset = Dataset.from_list(numbered).cast_column("label", ClassLabel(names=["pass", "fail"]))
    dataset.save_to_disk(tmp_path / "saved")
    dataset.to_parquet(tmp_path / "saved.parquet")
    halves = DatasetDict(train=dataset.select([0, 1]), test=dataset.select([2, 3, 4]))
    halves.save_to_disk(tmp_path / "halves")

    for source in (dataset.with_format("numpy"), halves, "saved", "saved.parquet", "halves"):
        assert_is_the_sample(read_labels(source, CRITERION, root=tmp_path))
    assert len(list(read_rows("halves:train", root=tmp_path))) == 2
    with pytest.raises(InputError, match="no split 'dev'; it has 'train', 'test'"):
        list(read_rows("halves:dev", root=tmp_path))


def test_a_hub_address_names_a_repository_and_a_split(tmp_path, monkeypatch):
    from datasets import config

    # `datasets` takes a folder laid out as a repository for that repository.
    (tmp_path / "team/labels").mkdir(parents=True)
    WRITERS["frame.parquet"](tmp_path / "team/labels/test.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for address in ("hf://team/labels", "hf://datasets/team/labels/default:test"):
        assert_is_the_sample(read_labels(address, CRITERION))
    with pytest.raises(InputError, match="Unknown split"):
        read_labels("hf://team/labels:dev", CRITERION)


def test_only_the_apostrophe_that_guards_a_formula_is_taken_off(tmp_path):
    (tmp_path / "a.csv").write_text("output\n'- first\n''=1\n'Tis fine\n")
    outputs = read_outputs(tmp_path / "a.csv", CRITERION)
    assert [output.fields["output"] for output in outputs] == ["- first", "'=1", "'Tis fine"]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    path = tmp_path / "a.xlsx"
    book = workbook(path, A=[HEADER[:4], [7, "Why?", "a_x000D_\nb", True], [8, None, 42, 0]])
    sheet = book["A"]
    sheet.merge_cells("B2:B3")
    sheet["A2"].number_format = "000"
    sheet["Z1048576"].number_format = "0.00"
    book.save(path)
    items = read_labels(path, CRITERION).items
    assert [(item.id, *item.fields.values(), item.passed) for item in items] == [
        ("007", "Why?", "a\nb", True),
        ("8", "Why?", "42", False),
    ]


def test_a_second_sheet_of_labels_is_never_dropped_silently(tmp_path):
    workbook(tmp_path / "a.xlsx", March=[HEADER, CELLS[0]], April=[HEADER, *CELLS])
    with pytest.raises(InputError, match=r"'March', 'April'.*a\.xlsx:March"):
        read_labels("a.xlsx", CRITERION, root=tmp_path)
    assert_is_the_sample(read_labels("a.xlsx:April", CRITERION, root=tmp_path))


BAD_FILES = [
    ("a.csv", b"output,label\nfine,pass\nwell, no,fail\n", "a.csv row 3 has 3 cells"),
    ("a.csv", b'output,label\n"open,pass\nnext,fail\n', "a.csv row 2 has a stray or unclosed"),
    ("a.csv", b"output,label,label\na,pass,fail\n", "two columns named 'label'"),
    ("a.csv", b"blurb,ok\na,pass\n", "no 'output' column; it has 'blurb', 'ok'"),
    ("a.csv", "output,label\ncafé,pass\n".encode("cp1252"), "not UTF-8"),
    ("a.csv", "output,label\na,pass\n".encode("utf-16"), "not UTF-8"),
    ("a.csv", b"", "has no rows"),
    ("a.csv", b"output,label\n", "has no rows"),
    ("a.jsonl", b'{"output": "a", "label": 1}\n{"output": "b', "line 2 is not valid JSON"),
    ("a.jsonl", b'{"output": "a", "label": 1}\n[1]\n', "line 2 is '\\[1\\]', not an object"),
    ("a.jsonl", b'{"output": "a", "label": 1}\n{"label": 0}\n', "line 2 has no 'output'"),
    ("a.jsonl", b'{"output": "' + b"x" * 20_000_000, "line 1 reaches the limit"),
    ("a.json", b"[" * 100_000, "Cannot read a.json"),
    ("a.json", b'{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists of rows"),
    ("a.yaml", b"- output: a\n\tlabel: 1", "line 2 is not valid YAML"),
    ("a.yaml", b"- {output: &a [*a], label: 1}", "cannot be written as JSON"),
    ("a.xlsx", b"output,label\n", "not an xlsx workbook"),
    ("a.parquet", b"PAR1", "Cannot read a.parquet"),
    ("a.gz", gzip.compress(b"{}"), "Cannot tell the format of a.gz"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[b[2] for b in BAD_FILES])
def test_a_bad_file_gets_a_line_that_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / name, CRITERION)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.csv", "There is no file"),
        (".", "not a saved dataset"),
        ("hf://nameless", "hf://OWNER/NAME"),
        ("ftp://127.0.0.1/a.csv", "Cannot read ftp:// addresses"),
        (7, "give a path, DataFrame"),
    ],
)
def test_a_bad_source_is_refused(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        list(read_rows(source, root=tmp_path))


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "list.yaml", "frame.parquet"])
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(start=st.integers(0, 300), length=st.integers(0, 4), patch=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path, name, start, length, patch):
    path = tmp_path / name
    WRITERS[name](path)
    content = path.read_bytes()
    path.write_bytes(content[:start] + patch + content[start + length :])
    try:
        said = [item.id for item in read_labels(path, CRITERION).items]
    except InputError as error:
        said = [str(error)]
    assert all(text and text.encode() for text in said)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_rows_stream_in_little_memory(tmp_path, suffix):
    path = tmp_path / f"big.{suffix}"
    frame = pd.DataFrame({"output": [f"{n} {'word ' * 800}" for n in range(4000)]})
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    tracemalloc.start()
    rows = sum(1 for _ in read_outputs(path, CRITERION))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 4000
    assert peak < 5_000_000  # The texts come to 16 MB.


def test_text_files_need_no_heavy_library(tmp_path):
    write_csv(tmp_path / "a.csv")
    WRITERS["lines.jsonl"](tmp_path / "a.jsonl")
    code = (
        "import sys; from rubric_opt.data import labels, rows, splits;"
        "[list(rows.read_rows(name)) for name in ('a.csv', 'a.jsonl')];"
        "print({'pandas', 'datasets', 'mlflow', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"
