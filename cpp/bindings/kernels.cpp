#include "common.hpp"

namespace optinfer::bindings {

void bind_kernels(py::module_) {}

}  // namespace optinfer::bindings
