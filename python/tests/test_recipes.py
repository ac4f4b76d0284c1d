"""Two of the recipes. `make recipes` runs them all."""

import sys

import pytest
from support import ROOT, run


@pytest.mark.parametrize("name", ["fsdp", "video"])
def test_it_learns_from_each_sample_once_and_resumes_after_a_kill(name, tmp_path):
    assert run(sys.executable, ROOT / "scripts/run_recipes.py", tmp_path, name).stdout.startswith(
        f"{name} ok ".encode()
    )
