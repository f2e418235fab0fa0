"""The manual: its code runs, its links resolve, and its reference agrees with the package."""

import ast
import doctest
import inspect
import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import logreg_fast as lf

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
REFERENCE = [ROOT / "docs" / "api.md", ROOT / "docs" / "inference.md"]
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
SIGNATURE = re.compile(r"^lf\.(\w+)\(([^()]*)\)", re.MULTILINE)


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


def test_reference_has_every_public_name():
    results = [lf.Model, lf.Path, lf.CrossValidation, lf.ManyFits, lf.Inference, lf.Objective]
    members = [[*vars(kind), *inspect.get_annotations(kind)] for kind in results]
    names = {name for group in [PUBLIC, *members] for name in group if not name.startswith("_")}
    mentioned = re.findall(r"`(\w+)[`(]", "".join(map(read, REFERENCE)))
    assert names - set(mentioned) == set()


def test_reference_signatures_are_true():
    fragments = re.findall(r"```py\n(.*?)```", "".join(map(read, REFERENCE)), re.DOTALL)
    signatures = SIGNATURE.findall("".join(fragments))
    assert signatures
    for name, arguments in signatures:
        actual = inspect.signature(PUBLIC[name])
        bare = [p.replace(annotation=p.empty) for p in actual.parameters.values()]
        documented = ast.unparse(ast.parse(f"def {name}({arguments}): pass").body[0].args)
        assert f"({documented})" == str(inspect.Signature(bare)), name
