"""Everything public explains itself, with an example that runs."""

import doctest
import inspect
from typing import Any

import pytest

import echofold as ef

# What subclasses implement, and so is shown in the example of its class.
HOOKS = {"train", "build", "size", "describe", "cost", "tune", "check", "close"}
PROTOCOLS = ef.Family, ef.Predictor, ef.Rollout, ef.Backtest


def public():
    for name in ef.__all__:
        if not inspect.ismodule(item := getattr(ef, name)):
            yield name, item
            continue
        for key, member in vars(item).items():
            home = getattr(member, "__module__", None) == item.__name__
            if key in getattr(item, "__all__", [key] * home) and not key.startswith("_"):
                yield f"{name}.{key}", member


def with_methods():
    seen = set()
    for name, item in public():
        if not (inspect.isclass(item) and issubclass(item, Exception)):
            yield pytest.param(item, True, id=name)
        for key, member in inspect.getmembers(item) if inspect.isclass(item) else ():
            ours = str(getattr(member, "__module__", "")).startswith("echofold")
            if ours and inspect.isroutine(member) and key[0] != "_" and member not in seen:
                seen.add(member)
                needs_example = key not in HOOKS and item not in PROTOCOLS
                yield pytest.param(member, needs_example, id=f"{name}.{key}")


@pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")
@pytest.mark.parametrize(("item", "needs_example"), list(with_methods()))
def test_it_says_what_it_returns_and_its_example_runs(item, needs_example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(item)
    assert text
    if inspect.isroutine(item):
        returned = inspect.signature(item).return_annotation
        assert returned not in (Any, "Any", inspect.Signature.empty)
        assert "Returns:" in text or returned in (None, "None")
    example = doctest.DocTestParser().get_doctest(text, {}, item.__name__, None, 0)
    assert example.examples or not needs_example
    assert doctest.DocTestRunner().run(example).failed == 0
