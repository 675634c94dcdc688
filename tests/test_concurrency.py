"""Calls work from several Python threads and after a fork, and stop on Ctrl-C."""

import multiprocessing
import runpy
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from optinfer import intervals, sampling

work = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("workloads.py"))))
MODEL, H, Y = work.UNFOLDING.model, work.UNFOLDING.h, work.UNFOLDING.simulate(rng=0)

forks = pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def succeeds_in_a_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize("job", work.JOBS, ids=lambda job: job.__name__)
def test_threads(job):
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(work.check, [job] * 3))
    np.testing.assert_allclose(answers, [work.check(job)] * 3, rtol=1e-6)


@forks
@pytest.mark.parametrize("job", work.JOBS, ids=lambda job: job.__name__)
def test_fork(job):
    work.check(job)
    assert succeeds_in_a_fork(lambda: work.check(job))


WALKS = intervals.SlicedInverted(
    sampler=intervals.PolytopeSampler(), quantiles=intervals.DirectQuantiles(300_000)
)
# Each would take many minutes.
ENDLESS = {
    "intervals": lambda: intervals.confidence_interval(MODEL, [Y] * 50_000, H, workers=2),
    "coverage": lambda: intervals.coverage_study(
        MODEL, work.UNFOLDING.x_true, H, confidence_level=0.68, n_replicates=10**5, workers=2
    ),
    "long replicates": lambda: intervals.coverage_study(
        MODEL, work.UNFOLDING.x_true, H, method=WALKS, workers=2
    ),
    "walks in threads": lambda: intervals.confidence_interval(
        MODEL, [Y, Y], H, method=WALKS, workers=2
    ),
    "hit_and_run": lambda: sampling.hit_and_run(*work.CUBE, 10**12, thin=10**9),
    "vaidya_walk": lambda: sampling.vaidya_walk(*work.CUBE, 10**11, thin=10**8),
}


@forks
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c(name):
    def interrupt_and_go_on():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        main = threading.get_ident()
        threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            ENDLESS[name]()
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(20)
            assert not thread.is_alive()
        work.check(work.strict_bounds)

    assert succeeds_in_a_fork(interrupt_and_go_on)
