#include <pybind11/stl.h>

#include "common.hpp"
#include "optinfer/sampling/hit_and_run.hpp"
#include "optinfer/sampling/vaidya.hpp"

namespace optinfer::bindings {

using namespace sampling;

namespace {

// Returns (points, proposed, accepted). `progress` is told the steps done, about every 50 ms.
template <class Walk>
py::tuple run(const typename Walk::Problem& problem, RowMatrixView starts, Index n_kept, Index thin,
              Index burn_in, std::uint64_t seed, int workers, const py::function& progress) {
  std::atomic<Index> steps_done = 0;
  const auto report_failed = [&] {
    py::gil_scoped_acquire gil;
    try {
      progress(steps_done.load());
      return false;
    } catch (py::error_already_set& error) {
      error.restore();  // raised again once the chains have stopped
      return true;
    }
  };
  Chains chains = run_released(workers, [&](const Execution& plain) {
    const Execution reporting{plain.workers,
                              [&] { return plain.interrupted() || report_failed(); }};
    return run_chains<Walk>(problem, starts, {n_kept, thin, burn_in, seed}, reporting, &steps_done);
  });
  return py::make_tuple(std::move(chains.points), chains.proposed, chains.accepted);
}

}  // namespace

void bind_sampling(py::module_ module) {
  py::class_<VaidyaWalk::Problem>(module, "VaidyaWalk", py::module_local())
      .def(py::init(
          [](RowMatrixView A, VectorView b, VectorView center, RowMatrixView axes, double radius,
             bool lazy) { return VaidyaWalk::Problem(A, b, {center, axes}, radius, lazy); }))
      .def("run", &run<VaidyaWalk>);

  py::class_<HitAndRun::Problem>(module, "HitAndRun", py::module_local())
      .def(py::init([](RowMatrixView A, VectorView b, VectorView center, RowMatrixView axes,
                       RowMatrixView K, VectorView y, double radius, double rate, double order,
                       VectorView lower, VectorView upper) {
        return HitAndRun::Problem(A, b, {center, axes}, {K, y, radius},
                                  {rate, order, lower, upper});
      }))
      .def("run", &run<HitAndRun>);
}

}  // namespace optinfer::bindings
