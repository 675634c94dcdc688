#include "common.hpp"

namespace optinfer::bindings {

void bind_geometry(py::module_) {}

}  // namespace optinfer::bindings
