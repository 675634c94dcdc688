#include "common.hpp"

namespace optinfer::bindings {

void bind_lsq(py::module_) {}

}  // namespace optinfer::bindings
