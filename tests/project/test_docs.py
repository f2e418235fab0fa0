"""The manual: its code runs, its links resolve, and its reference agrees with the package."""

import doctest
import inspect
import re
import runpy
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import logreg_fast as lf

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PUBLIC = {name: getattr(lf, name) for name in lf.__all__} | {
    "LogisticRegression": lf.LogisticRegression,
    "LogisticRegressionCV": lf.LogisticRegressionCV,
    **{name: getattr(lf.plot, name) for name in lf.plot.__all__},
}

FENCED = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)
# A text block straight after a python block is what that prints.
EXAMPLE = re.compile(
    r"^ *```python\n(?P<code>.*?)^ *```$(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
GENERATOR = runpy.run_path(str(ROOT / "docs" / "make_api.py"))


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def anchors(page):
    """The names that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in read(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys, request):
    plt.switch_backend("agg")
    request.addfinalizer(lambda: plt.close("all"))
    monkeypatch.chdir(tmp_path)
    text, namespace = read(page), {"__name__": "__main__"}
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python")
    for example in examples:
        padding = "\n" * text.count("\n", 0, example.start("code"))  # for tracebacks' line numbers
        exec(compile(padding + textwrap.dedent(example["code"]), page, "exec"), namespace)
        printed = capsys.readouterr().out
        if example["output"]:
            assert printed == example["output"]


def test_docstring_examples_run():
    finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner(verbose=False)
    for value in PUBLIC.values():
        for docstring in finder.find(value):
            runner.run(docstring)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_reference_is_current():
    page = read(GENERATOR["PAGE"])
    assert GENERATOR["regenerated"](page) == page, "run python docs/make_api.py"


def described(value, heading):
    """The names in a docstring's section."""
    sections = [text for text in inspect.getdoc(value).split("\n\n") if text.startswith(heading)]
    return {name for key in GENERATOR["entries"]("".join(sections)) for name in key.split(", ")}


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings_describe_what_exists(name):
    value = PUBLIC[name]
    if arguments := described(value, "Args:"):
        assert arguments <= set(inspect.signature(value).parameters)
    if attributes := described(value, "Attributes:"):
        assert attributes <= {*dir(value), *getattr(value, "__dataclass_fields__", ())}


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_docstrings_describe_every_option(name):
    """Here or, since many are shared, under another function's Args."""
    shared = {"ax"}.union(*(described(value, "Args:") for value in PUBLIC.values()))
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    options = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert options <= shared | set(re.findall(r"`(\w+)", inspect.getdoc(PUBLIC[name])))


@pytest.mark.parametrize("name", [name for name in lf.__all__ if inspect.isclass(PUBLIC[name])])
def test_reference_describes_every_member(name):
    ours = [base for base in PUBLIC[name].__mro__ if base.__module__.startswith("logreg_fast")]
    members = {key for base in ours for key in [*vars(base), *inspect.get_annotations(base)]}
    section = read(GENERATOR["PAGE"]).partition(f"# {name}\n")[2].partition("\n## ")[0]
    mentioned = re.findall(r"`(\w+)[`(]", section)
    assert {key for key in members if not key.startswith("_")} - set(mentioned) == set()
