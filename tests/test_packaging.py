"""What a build carries."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from tests.support.world import make_workspace

ROOT = Path(__file__).parents[1]


def test_a_build_has_the_bundled_criteria_and_none_of_the_clones_own(tmp_path):
    for name in ("rubric_opt", "programs", "datasets"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    make_workspace(tmp_path, name="private")

    subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=tmp_path, check=True)

    [wheel], [source] = (tmp_path.glob(f"dist/*.{kind}") for kind in ("whl", "tar.gz"))
    with zipfile.ZipFile(wheel) as built, tarfile.open(source) as packed:
        for names in map(" ".join, (built.namelist(), packed.getnames())):
            assert "private" not in names
            assert "programs/specificity/rubric.md" in names
            assert "datasets/reason_pairs.jsonl" in names
