import re
from pathlib import Path

import pytest

REFERENCE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()


@pytest.mark.parametrize("source", re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL), ids=lambda _: "")
def test_each_example_is_a_hook_file_whose_tests_pass(bench, source):
    pack = bench.load_files({"example.py": source})

    assert pack.failures == []
    assert {case.status for case in bench.cases()} == {"passed"}
