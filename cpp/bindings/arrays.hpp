// NumPy arrays, read and made directly: pybind11's casters for Eigen outlast a small Gram matrix.
#pragma once

#include <optional>

#include "common.hpp"
#include "optinfer/kernels/simd.hpp"

namespace optinfer::bindings {

inline void require_doubles(const py::array& array) {
  if (!py::isinstance<py::array_t<double>>(array) || array.ndim() < 1 || array.ndim() > 2) {
    throw py::type_error("expected a vector or matrix of float64");
  }
}

// A copy of a vector or matrix with any strides; None gives an empty one.
inline Matrix to_matrix(const std::optional<py::array>& array) {
  if (!array) return {};
  require_doubles(*array);
  const auto* data = static_cast<const double*>(array->data());
  Matrix out(array->shape(0), array->ndim() == 2 ? array->shape(1) : 1);
  const Index down = array->strides(0) / 8, across = array->strides(array->ndim() - 1) / 8;
  if (out.cols() > 1 && array->flags() & py::array::c_style) {
    kernels::transpose_into(Eigen::Map<const Matrix>(data, out.cols(), out.rows()), out);
    return out;
  }
  for (Index j = 0; j < out.cols(); ++j) {
    for (Index i = 0; i < out.rows(); ++i) out(i, j) = data[i * down + j * across];
  }
  return out;
}

// The memory of a contiguous array, as a column-major matrix: the transpose of a row-major one.
inline Eigen::Map<Matrix> memory_of(const py::array& array) {
  require_doubles(array);
  const bool by_rows = array.flags() & py::array::c_style;
  if (!by_rows && !(array.flags() & py::array::f_style)) throw py::type_error("not contiguous");
  const Index rows = array.shape(0), columns = array.ndim() == 2 ? array.shape(1) : 1;
  auto* data = static_cast<double*>(const_cast<void*>(array.data()));
  return {data, by_rows ? columns : rows, by_rows ? rows : columns};
}

// The memory of a row-major array. A vector is one column.
inline Eigen::Map<RowMatrix> rows_of(const py::array& array) {
  if (!(array.flags() & py::array::c_style)) throw py::type_error("not row-major");
  auto memory = memory_of(array);
  return {memory.data(), memory.cols(), memory.rows()};
}

// A row-major array that starts on a cache line, so that whole lines can be written.
inline py::array aligned_empty(Index rows, Index columns) {
  py::array_t<double> memory(rows * columns + 8);
  const auto skip = -reinterpret_cast<std::uintptr_t>(memory.data()) % 64 / 8;
  return py::array_t<double>({rows, columns}, memory.data() + skip, memory);
}

}  // namespace optinfer::bindings
