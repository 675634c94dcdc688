#include <pybind11/stl.h>

#include "common.hpp"
#include "optinfer/kernels/cholesky.hpp"
#include "optinfer/kernels/gram.hpp"

namespace optinfer::bindings {

using namespace kernels;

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
  module.def("cholesky", [](Eigen::Ref<Matrix> matrix, VectorView noise, double nugget,
                            double max_nugget, const py::capsule& dpotrf) {
    const auto potrf =
        reinterpret_cast<void (*)(const char*, int*, double*, int*, int*)>(dpotrf.get_pointer());
    return run_released(1, [&](const Execution&) {
      return cholesky(matrix, noise, nugget, max_nugget, [&](Eigen::Ref<Matrix> a) {
        int n = static_cast<int>(a.rows()), stride = static_cast<int>(a.outerStride()), info = 0;
        potrf("L", &n, a.data(), &stride, &info);
        return info == 0;
      });
    });
  });
}

}  // namespace optinfer::bindings
