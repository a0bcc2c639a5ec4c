import re
import sys
from pathlib import Path
from types import ModuleType

from rillrec.models.registry import MODELS
from tests.support.services import apply, listed, rating


def test_the_example_model_needs_one_file_and_one_line(service, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text(), re.DOTALL)
    monkeypatch.setitem(sys.modules, "rillrec.models.acclaimed", module := ModuleType("rillrec.models.acclaimed"))
    exec(code, module.__dict__)
    monkeypatch.setitem(MODELS, "acclaimed", "acclaimed:Acclaimed")
    apply(service, [rating(f"u{n}", "common", 3) for n in range(9)] + [rating("u0", "loved", 5)])
    assert listed(service, "stranger", model="acclaimed") == ["loved", "common"]
