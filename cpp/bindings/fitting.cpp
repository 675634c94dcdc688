#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <string_view>
#include <unordered_map>

#include "common.hpp"
#include "optinfer/fitting/descent.hpp"

namespace optinfer::bindings {

namespace {

using fitting::Descent, fitting::Fit, fitting::Rows, fitting::Slice;

py::array_t<Index> as_array(const Rows& rows) {
  return py::array_t<Index>(std::ssize(rows), rows.data());
}

// Models can be the user's own, so what they return is checked.
template <class Values>
Values shaped(const py::handle& result, Index rows, Index columns) {
  auto values = result.cast<Values>();
  if (values.rows() != rows || values.cols() != columns) {
    throw std::invalid_argument("the model returned an array of the wrong shape");
  }
  return values;
}

fitting::Deviance deviance_of(py::function value, py::function derivatives) {
  return {[=](const Rows& rows, const RowMatrix& x) {
            return shaped<Vector>(value(as_array(rows), x), x.rows(), 1);
          },
          [=](const Rows& rows, const RowMatrix& x, const RowMatrix& spread) {
            const py::tuple both = derivatives(as_array(rows), x, spread);
            return std::pair(shaped<RowMatrix>(both[0], x.rows(), x.cols()),
                             shaped<RowMatrix>(both[1], x.rows(), x.cols() * x.cols()));
          }};
}

Slice slice_of(py::function value, py::function normal) {
  return {[=](const RowMatrix& x) { return shaped<Vector>(value(x), x.rows(), 1); },
          [=](const RowMatrix& x, const RowMatrix& spread) {
            return shaped<RowMatrix>(normal(x, spread), x.rows(), x.cols());
          }};
}

auto results(const Descent& descent) {
  const Index n = std::ssize(descent.fits), p = descent.fits.front().x.size();
  RowMatrix x(n, p), obstacles = RowMatrix::Constant(n, p, kNaN);
  Vector deviance(n), slope(n);
  Eigen::Array<bool, Eigen::Dynamic, 1> converged(n);
  for (Index i = 0; i < n; ++i) {
    const Fit& fit = descent.fits[i];
    x.row(i) = fit.x, deviance[i] = fit.deviance, converged[i] = fit.converged;
    slope[i] = fit.slope;
    if (fit.obstacle.size()) obstacles.row(i) = fit.obstacle;
  }
  return std::tuple(x, deviance, converged, slope, obstacles);
}

RowMatrix solve_quadratics(const lsq::Polyhedron& space, RowMatrixView x, RowMatrixView gradient,
                           RowMatrixView curvature) {
  const Index p = x.cols();
  fitting::Quadratic quadratic(space);
  RowMatrix points(x.rows(), p);
  for (Index i = 0; i < x.rows(); ++i) {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    quadratic.solve(x.row(i), gradient.row(i),
                    Eigen::Map<const Matrix>(curvature.row(i).data(), p, p));
    points.row(i) = quadratic.point;
  }
  return points;
}

// By hashing: numpy.unique sorts, which took a sixth of the time of a small model's fits.
auto distinct_rows(RowMatrixView x) {
  std::unordered_map<std::string_view, Index> seen(x.rows());
  Rows first, position(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    const std::string_view bytes(reinterpret_cast<const char*>(x.row(i).data()),
                                 x.cols() * sizeof(double));
    const auto [entry, is_new] = seen.try_emplace(bytes, std::ssize(first));
    if (is_new) first.push_back(i);
    position[i] = entry->second;
  }
  return std::pair(as_array(first), as_array(position));
}

}  // namespace

// These hold the GIL: the model is Python's.
void bind_fitting(py::module_ module) {
  module.def("widest_spread", py::vectorize(fitting::widest_spread));
  module.def("distinct_rows", distinct_rows);
  module.def("solve_quadratics", solve_quadratics);

  py::class_<Slice>(module, "Slice", py::module_local())
      .def(py::init(&slice_of))
      .def_static("linear", Slice::linear);

  py::class_<Descent>(module, "Descent", py::module_local())
      .def(py::init([](const lsq::Polyhedron& space, py::function value, py::function derivatives,
                       std::optional<Slice> slice, RowMatrixView start, RowMatrixView spread,
                       VectorView mu) {
        std::vector<Fit> fits;
        fits.reserve(start.rows());
        for (Index i = 0; i < start.rows(); ++i)
          fits.emplace_back(start.row(i), spread.row(i), mu[i]);
        return new Descent(space, deviance_of(value, derivatives), slice, std::move(fits));
      }))
      .def("enter",
           [](Descent& descent, const Rows& rows, RowMatrix points, const lsq::Polyhedron& region) {
             return as_array(descent.enter(rows, std::move(points), region));
           })
      .def("run", &Descent::run)
      .def("results", results);
}

}  // namespace optinfer::bindings
