#include <pybind11/gil_safe_call_once.h>
#include <pybind11/stl.h>

#include "arrays.hpp"
#include "optinfer/kernels/cholesky.hpp"
#include "optinfer/kernels/gradients.hpp"
#include "optinfer/kernels/sparse.hpp"

namespace optinfer::bindings {

using namespace kernels;

// SciPy's `dgemm`, unless its signature shows integers other than `int`.
static Gemm scipy_gemm() {
  constinit static py::gil_safe_call_once_and_store<Gemm> found;
  const auto find = [] {
    const py::capsule capsule =
        py::module_::import("scipy.linalg.cython_blas").attr("__pyx_capi__")["dgemm"];
    const bool plain = std::string_view(capsule.name()).find("char *, int *") != std::string::npos;
    return plain ? reinterpret_cast<Gemm>(capsule.get_pointer()) : nullptr;
  };
  return found.call_once_and_store_result(find).get_stored();
}

void bind_kernels(py::module_ module) {
  py::enum_<Family>(module, "Family", py::module_local())
      .value("SUM", Family::kSum)
      .value("PRODUCT", Family::kProduct)
      .value("CONSTANT", Family::kConstant)
      .value("GAUSSIAN", Family::kGaussian)
      .value("MATERN", Family::kMatern)
      .value("RATIONAL_QUADRATIC", Family::kRationalQuadratic)
      .value("SQUARED_DISTANCE", Family::kSquaredDistance)
      .value("POLYNOMIAL", Family::kPolynomial)
      .value("BROWNIAN", Family::kBrownian)
      .value("INTEGRATED_BROWNIAN", Family::kIntegratedBrownian);
  py::class_<Kernel>(module, "Kernel", py::module_local())
      .def(py::init([](Family family, double shape, double offset, std::vector<Index> dims,
                       const std::vector<double>& scales, std::vector<Kernel> parts) {
        const Eigen::Map<const Vector> lengths(scales.data(), std::ssize(scales));
        return Kernel{family, shape, offset, std::move(dims), lengths, std::move(parts)};
      }));
  using Optional = const std::optional<py::array>&;
  py::class_<Measurements>(module, "Measurements", py::module_local())
      .def(py::init([](const py::array& points, const py::array& value, Optional gradient,
                       Optional diagonal, Optional mixed) {
        return Measurements{to_matrix(points), to_matrix(value), to_matrix(gradient),
                            to_matrix(diagonal), to_matrix(mixed)};
      }))
      .def("survey", [](const Measurements& set) {
        return std::tuple(set.order(), set.points.minCoeff(), set.points.maxCoeff());
      });

  module.def("all_finite", [](const py::array& array) {
    return all_finite(memory_of(array).data(), array.size());
  });
  module.def("gram", [](const Kernel& kernel, const Measurements& rows, const Measurements& columns,
                        int workers) {
    const py::array result = aligned_empty(rows.size(), columns.size());
    auto out = memory_of(result);
    run_released(workers, [&](auto& on) {
      &rows == &columns ? gram(kernel, rows, out, on) : gram(kernel, columns, rows, out, on);
    });
    return result;
  });
  module.def("gram_diagonal", [](const Kernel& kernel, const Measurements& set, int workers) {
    return run_released(workers, [&](auto& on) { return gram_diagonal(kernel, set, on); });
  });
  module.def("gram_times", [](const Kernel& kernel, const Measurements& left,
                              const Measurements& right, const py::array& weights, int workers) {
    const auto by = rows_of(weights);
    return run_released(workers, [&](auto& on) { return gram_times(kernel, left, right, by, on); });
  });
  module.def("apply_profile", [](const Kernel& leaf, const py::array& array, int workers) {
    Eigen::Map<Vector> squares(memory_of(array).data(), array.size());
    run_released(workers, [&](auto& on) { apply_profile(leaf, squares, on); });
  });
  module.def("point_gradient", [](const Kernel& kernel, const Matrix& points,
                                  const Measurements& right, VectorView weights, int workers) {
    return run_released(
        workers, [&](auto& on) { return point_gradient(kernel, points, right, weights, on); });
  });
  module.def("parameter_gradient", [](const Kernel& kernel, const Matrix& points,
                                      const Eigen::Ref<const Matrix>& weights, int workers) {
    return run_released(workers,
                        [&](auto& on) { return parameter_gradient(kernel, points, weights, on); });
  });
  module.def("ends_are_symmetric",
             [](const py::array& matrix) { return ends_are_symmetric(memory_of(matrix)); });
  module.def("cholesky", [](const py::array& array, Optional noise, double nugget, double most) {
    const Gemm gemm = scipy_gemm();
    auto matrix = memory_of(array);
    const Vector variances = noise ? Vector(to_matrix(noise)) : Vector::Zero(matrix.rows());
    return run_released(
        1, [&](auto& on) { return cholesky(matrix, variances, nugget, most, gemm, on); });
  });
  module.def("solve_triangular", [](const py::array& factor, const py::array& b, bool transpose) {
    const auto lower = memory_of(factor);
    auto x = rows_of(b);
    const Gemm gemm = gemm_for(static_cast<double>(lower.size() * x.cols()), scipy_gemm());
    run_released(1, [&](auto&) { solve_rows(lower, x.transpose(), transpose, gemm); });
  });
  module.def("inverse_blocks", [](const py::array& factor, const std::vector<Index>& starts,
                                  Index size) {
    const Gemm gemm = scipy_gemm();
    const auto lower = memory_of(factor);
    return run_released(1, [&](auto& on) { return inverse_blocks(lower, starts, size, gemm, on); });
  });

  py::class_<SparseOptions>(module, "SparseOptions", py::module_local())
      .def(py::init<Index, double, double>());
  module.def("maximin_order", [](const RowMatrix& points, Index n_leading, Index most) {
    return run_released(1, [&](auto&) { return maximin_order(points, n_leading, most); });
  });
  module.def("sparse_cholesky", [](const Kernel& kernel, const Measurements& set,
                                   const RowMatrix& coordinates, const SparseOptions& options,
                                   int workers) {
    SparseFactor factor = run_released(
        workers, [&](auto& on) { return sparse_cholesky(kernel, set, coordinates, options, on); });
    return py::make_tuple(std::move(factor.starts), std::move(factor.rows),
                          std::move(factor.values), factor.nugget);
  });
  const auto bind_product = [&](const char* name, auto product) {
    module.def(name, [product](Eigen::Ref<const Offsets> starts, Eigen::Ref<const Indices> rows,
                               VectorView values, const Vector& x) {
      const SparseView view{starts, rows, values};
      return run_released(1, [&](auto&) { return (view.*product)(x); });
    });
  };
  bind_product("sparse_solve", &SparseView::solve);
  bind_product("sparse_color", &SparseView::color);
  bind_product("sparse_multiply", &SparseView::multiply);
  module.def("predict_locally",
             [](const Kernel& kernel, const Measurements& known, const RowMatrix& coordinates,
                const Matrix& values, const Measurements& targets,
                const RowMatrix& target_coordinates, const SparseOptions& options, int workers) {
               LocalPrediction out = run_released(workers, [&](auto& on) {
                 return predict_locally(kernel, known, coordinates, values, targets,
                                        target_coordinates, options, on);
               });
               return py::make_tuple(std::move(out.mean), std::move(out.variance));
             });
}

}  // namespace optinfer::bindings
