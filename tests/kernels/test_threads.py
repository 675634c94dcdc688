import pytest
from threadpoolctl import threadpool_limits

from optinfer.kernels import threads


@pytest.mark.parametrize(("flops", "inside"), [(1e6, 1), (1e12, 2)])
def test_only_short_jobs_limit_the_blas_and_they_restore_it(flops, inside):
    def counts():
        return {library["num_threads"] for library in threads._blas().info()}

    if not counts():
        pytest.skip("this BLAS has no thread control")
    with threadpool_limits(2, user_api="blas"):
        with threads.serial_blas(flops), threads.serial_blas(flops):
            assert counts() == {inside}
        assert counts() == {2}
