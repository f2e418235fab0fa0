"""Each kernel variant that this CPU runs."""

from pathlib import Path

import pytest

from logreg_fast import _native

KERNEL_TESTS = [
    "core/test_designs.py",
    "core/test_elementwise.py",
    "core/test_objective.py",
    "core/test_storage.py",
    "problem/test_penalties.py",
]


@pytest.mark.parametrize("variant", [v for v in _native.supported if v != _native.variant])
def test_the_other_variants(python, variant):
    script = """
        import sys, pytest
        from logreg_fast import _native
        print(_native.variant)
        sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *sys.argv[1:]]))
    """
    files = [Path(__file__).parents[1] / name for name in KERNEL_TESTS]
    assert python(script, *files, LOGREG_FAST_KERNELS=variant).split()[0] == variant


@pytest.mark.parametrize("variant", sorted({"avx2", "avx512", "other"} - set(_native.supported)))
def test_an_unusable_variant_is_an_import_error(python, variant):
    script = """
        try:
            import logreg_fast
        except ImportError as error:
            print(error)
    """
    assert variant in python(script, LOGREG_FAST_KERNELS=variant)


def test_baseline_is_always_supported():
    assert {"baseline", _native.variant} <= set(_native.supported)
