"""The race's own machinery, with stand-ins for the peers."""

import signal
from dataclasses import replace

import numpy as np
import pytest

from .contender import Answer, Call, Contender, ours
from .problem import Problem
from .race import select, staged
from .races import GROUPS
from .report import Footprint, Results, Row, fill
from .search import _tune
from .timing import Setting, cpu_time, time_ours
from .worker import DidNotFinishError
from .workloads import synthetic


def test_a_word_picks_a_group_a_name_or_parts_of_names():
    assert select(["wide"]) == {"wide": list(GROUPS["wide"])}
    assert select(["spambase"]) == {"dense": ["spambase"]}
    assert list(select(["imdb"])) == ["wide", "lasso", "paths"]
    with pytest.raises(ValueError, match="nonesuch"):
        select(["nonesuch"])


def test_workloads_have_distinct_names_since_their_settings_are_kept_by_name():
    names = [name for races in GROUPS.values() for name in races]
    assert len(names) == len(set(names))


def test_the_group_lasso_weighs_each_norm_by_the_root_of_its_size():
    problem = Problem(np.zeros((2, 4)), np.arange(2), l2=0.0, l1=2.0, group_size=2)
    expected = 2 * np.log(2) + 2 * np.sqrt(2) * (5 + 1)
    assert problem.objective(([3, 4, 0, 1], 0)) == pytest.approx([expected])


@pytest.mark.parametrize("wrong", [Answer([1 + 2e-8]), Answer([np.nan]), Answer([1.0], [[1.01]])])
def test_a_wrong_answer_falls_short(wrong):
    optimum = Answer([1.0], [[1.0]])
    assert Answer([1 + 5e-9], [[1.0001]]).shortfall(optimum) <= 1 < wrong.shortfall(optimum)


@pytest.mark.parametrize("start", [1e-1, 1e-3, 1e-9])
def test_the_search_finds_the_loosest_accurate_tolerance(start):
    def prepare(_, problem, tol):
        return Call(lambda: 1 + 20 * tol, values=lambda value: value)

    peer, setting = Contender("math", prepare), Setting("stand-in", start)
    assert _tune(peer, synthetic(20, 1), setting, Answer(values=[[1.0]]), 10)[1].tol == 3e-5
    assert signal.getitimer(signal.ITIMER_PROF)[0] == 0


def test_a_worker_returns_its_answer_or_its_error():
    race = GROUPS["small"]["200 x 5"]()
    with staged(race, 1) as stage:
        timing = stage.run(time_ours, race.ours, "F", 1, cpu_time)
        with pytest.raises(DidNotFinishError, match="TypeError"):
            stage.run(time_ours, ours(divmod), "K", 1, cpu_time)
        with pytest.raises(DidNotFinishError, match="not installed"):
            stage.run(time_ours, replace(race.ours, environment="nonesuch"))
    call = race.ours.call(race.problem, None)
    assert timing.answer.objective == pytest.approx(
        race.problem.objective(call.solution(call.run())), rel=1e-12
    )
    assert 0 < timing.best <= timing.first


def test_saved_results_fill_the_page_and_mark_a_wrong_answer(tmp_path):
    results, peers = Results(), {"glmnet, tol 1e-09": 4.0, "adelie, tol 1e-08": 6.0}
    results.add("paths", Row("path, imdb", 2.0, excess=1e-7, peers=peers, always="adelie"))
    results.add("memory", Footprint("400,000 x 400, int8", 160e6, 40e6))
    results.save(tmp_path / "race.json")
    page = "<!-- paths -->\nstale\n<!-- end -->\nProse\n<!-- memory --><!-- end -->"
    page = fill(page, Results.load(tmp_path / "race.json"))
    assert "| path, imdb | 2,000 | **1e-07** | glmnet, tol 1e-09 | 4,000 | 2.00x | 3.00x |" in page
    assert "Wrong or missing answers: 1" in page
    assert "| 160 | 40.0 | 25.0% |" in page
    assert "Prose" in page and "stale" not in page
