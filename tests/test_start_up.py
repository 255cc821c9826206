"""Quick commands stay quick by leaving slow libraries alone."""

import subprocess
import sys

QUICK = """
import sys, rubric_opt, rubric_opt.cli.app
for name in "history estimate Gate judge_file audit_bias audit_meta_judge".split():
    getattr(rubric_opt, name)
print(*sorted({"mlflow", "pandas", "scipy", "sklearn", "torch"} & set(sys.modules)))
"""


def test_no_slow_library_is_imported_before_it_is_needed():
    assert subprocess.check_output([sys.executable, "-c", QUICK], text=True).split() == []
