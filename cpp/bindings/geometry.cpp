#include <pybind11/numpy.h>

#include "common.hpp"
#include "optinfer/geometry/miniball.hpp"

namespace optinfer::bindings {

void bind_geometry(py::module_ module) {
  module.def("miniball", [](const RowMatrixView& points, int method, int workers) {
    const geometry::Ball ball = run_released(workers, [&](const Execution& execution) {
      return geometry::miniball(points, static_cast<geometry::BallMethod>(method), execution);
    });
    const py::array_t<Index> support(ball.weights.size(), ball.support.data());
    return py::make_tuple(ball.center, ball.radius, support, ball.weights);
  });
}

}  // namespace optinfer::bindings
