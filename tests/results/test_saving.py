"""A save replaces the file whole or not at all."""

import json
import os
import stat

import pytest
from datasets import data_b
from numpy.testing import assert_array_equal

import logreg_fast as lf

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def model():
    return lf.fit(*data_b())


@posix
def test_a_failed_save_keeps_the_earlier_file(model, python, tmp_path):
    model.save(tmp_path / "model.json")
    before = (tmp_path / "model.json").read_bytes()
    script = """
        import resource, logreg_fast as lf
        model = lf.fit([1, 2, 3, 4], [0, 1, 0, 1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
        try:
            model.save("model.json")
        except OSError as error:
            print(error.filename)
    """
    assert python(script, PYTHONDONTWRITEBYTECODE="1") == "model.json"
    assert (tmp_path / "model.json").read_bytes() == before
    assert os.listdir(tmp_path) == ["model.json"]


@posix
def test_a_save_keeps_links_and_permissions(model, tmp_path):
    real, link = tmp_path / ("m" * 255), tmp_path / "link.json"
    link.symlink_to(real.name)
    model.save(link)
    (tmp_path / "plain").touch()
    assert real.stat().st_mode == (tmp_path / "plain").stat().st_mode
    real.chmod(0o640)
    model.relative_to(1).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert_array_equal(lf.load(real).coef, -model.coef)


def test_a_path_may_be_bytes(model, tmp_path):
    model.save(bytes(tmp_path / "model.json"))
    assert_array_equal(lf.load(bytes(tmp_path / "model.json")).coef, model.coef)


@posix
def test_a_pipe_stays_a_pipe(model, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        model.save(tmp_path / "pipe")
        assert json.load(reader)["coef"] == [model.coef.tolist()]


def test_errors_name_the_callers_path(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\W+model\.json"):
        model.save(tmp_path / "absent" / "model.json")
    with pytest.raises(IsADirectoryError if os.name == "posix" else PermissionError):
        model.save(tmp_path)
