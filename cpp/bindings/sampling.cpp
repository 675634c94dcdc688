#include "common.hpp"

namespace optinfer::bindings {

void bind_sampling(py::module_) {}

}  // namespace optinfer::bindings
