#include <pybind11/stl.h>

#include "common.hpp"
#include "optinfer/kernels/cholesky.hpp"
#include "optinfer/kernels/gradients.hpp"
#include "optinfer/kernels/sparse.hpp"

namespace optinfer::bindings {

using namespace kernels;

// SciPy's BLAS and LAPACK, unless their signatures show integers other than `int`.
static std::optional<Lapack> scipy_lapack() {
  bool plain_ints = true;
  const auto find = [&]<class Routine>(Routine& routine, const char* library, const char* name) {
    const py::capsule capsule = py::module_::import(library).attr("__pyx_capi__")[name];
    plain_ints &= std::string_view(capsule.name()).find("char *, int *") != std::string_view::npos;
    routine = reinterpret_cast<Routine>(capsule.get_pointer());
  };
  Lapack lapack;
  find(lapack.potrf, "scipy.linalg.cython_lapack", "dpotrf");
  find(lapack.syrk, "scipy.linalg.cython_blas", "dsyrk");
  find(lapack.gemm, "scipy.linalg.cython_blas", "dgemm");
  find(lapack.trsm, "scipy.linalg.cython_blas", "dtrsm");
  return plain_ints ? std::optional(lapack) : std::nullopt;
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
      .def(py::init<Family, double, double, std::vector<Index>, Vector, std::vector<Kernel>>());
  py::class_<Measurements>(module, "Measurements", py::module_local())
      .def(py::init<Matrix, Vector, Matrix, Matrix, Matrix>());

  module.def("gram", [](const Kernel& kernel, const Measurements& left, const Measurements* right,
                        Eigen::Ref<Matrix> out, int workers) {
    run_released(workers, [&](const Execution& execution) {
      right ? gram(kernel, left, *right, out, execution) : gram(kernel, left, out, execution);
    });
  });
  module.def("gram_diagonal", [](const Kernel& kernel, const Measurements& set, int workers) {
    return run_released(workers, [&](auto& on) { return gram_diagonal(kernel, set, on); });
  });
  module.def("gram_times", [](const Kernel& kernel, const Measurements& left,
                              const Measurements& right, const Matrix& weights, int workers) {
    return run_released(workers,
                        [&](auto& on) { return gram_times(kernel, left, right, weights, on); });
  });
  module.def("apply_profile", [](const Kernel& leaf, Eigen::Ref<Vector> squares, int workers) {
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
  module.def("cholesky",
             [](Eigen::Ref<Matrix> matrix, VectorView noise, double nugget, double max_nugget) {
               const std::optional<Lapack> lapack = scipy_lapack();
               return run_released(1, [&](const Execution& execution) {
                 return cholesky(matrix, noise, nugget, max_nugget, [&](Eigen::Ref<Matrix> a) {
                   return lapack ? lapack->factorize(a, execution) : factorize_by_eigen(a);
                 });
               });
             });
  module.def("solve_triangular",
             [](const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b, bool transpose) {
               const std::optional<Lapack> lapack = scipy_lapack();
               if (lapack) run_released(1, [&](auto&) { lapack->solve(lower, b, transpose); });
               return lapack.has_value();
             });

  py::class_<SparseOptions>(module, "SparseOptions", py::module_local())
      .def(py::init<Index, double, double>());
  module.def("maximin_order", [](const RowMatrix& points, Index n_leading) {
    return run_released(1, [&](auto&) { return maximin_order(points, n_leading); });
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
