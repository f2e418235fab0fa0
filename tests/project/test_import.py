"""What importing the package loads and offers."""

import importlib.metadata

import pytest

import logreg_fast as lf
from logreg_fast import _native


def test_import_loads_nothing_heavier_than_numpy(python):
    loaded = set(python("import sys, logreg_fast; print(*sys.modules)").split())
    assert "numpy" in loaded
    assert not loaded & {"scipy", "pandas", "polars", "sklearn", "matplotlib", "dask"}
    assert not loaded & {"logreg_fast._calls", "logreg_fast._problem"}


def test_help_and_star_import_without_the_extras(python):
    script = """
        import pydoc, sys
        sys.modules |= dict.fromkeys(["sklearn", "matplotlib", "pandas", "dask"])
        print(pydoc.render_doc("logreg_fast", renderer=pydoc.plaintext))
        from logreg_fast import *
        print(fit([1, 2, 3, 4], [0, 1, 0, 1]))
    """
    text = python(script)
    assert all(name in text for name in lf.__all__) and "<Model: 1 features" in text


def test_show_config(capsys):
    lf.show_config()
    text = capsys.readouterr().out.lower()
    for word in (importlib.metadata.version("logreg_fast"), _native.variant, "thread", "blas"):
        assert word in text


@pytest.mark.parametrize(
    ("module", "name", "package"),
    [("sklearn", "LogisticRegression", "scikit-learn"), ("matplotlib", "plot", "matplotlib")],
)
def test_missing_extra_says_how_to_install_it(module, name, package, python):
    script = f"""
        import sys, logreg_fast as lf
        assert "{name}" in dir(lf) and "{module}" not in sys.modules
        sys.modules["{module}"] = None
        assert "{name}" not in dir(lf)
        try:
            lf.{name}
        except ImportError as error:
            print(error)
    """
    assert python(script).endswith(f"pip install {package}")


def test_dir_lists_the_public_names():
    public = {name for name in dir(lf) if not name.startswith("__")}
    assert public == {*lf.__all__, "plot", "LogisticRegression", "LogisticRegressionCV"}
