// Derivatives of Gram matrices by their points and by the kernel's parameters.
#pragma once

#include "optinfer/kernels/gram.hpp"

namespace optinfer::kernels {

// Row i is the gradient at points.row(i) of the function x ↦ gram(x, right) * weights.
// One sweep gives every coordinate, where measuring each in turn would cost d times as much.
inline Matrix point_gradient(const Kernel& kernel, const Matrix& points, const Measurements& right,
                             VectorView weights, const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, Measurements::values_at(points), right);
  const Index across = tile_count(right.size());
  Matrix out = Matrix::Zero(points.rows(), points.cols());
  parallel_for(tile_count(points.rows()), kTileGrain / across, execution, [&](Index t, Worker&) {
    const Span rows = tile_span(t, points.rows());
    Matrix repeated;
    for (Index c = 0; c < across; ++c) {
      const Span columns = tile_span(c, right.size());
      repeated.resize(rows.size, columns.size);
      for (Index j = 0; j < columns.size; ++j) repeated.col(j).fill(weights[columns.start + j]);
      plan.backward(rows, columns, repeated, [&](const Plan& part, const Matrix& adjoint) {
        if (part.leaf) part.leaf->add_point_gradient(rows, columns, adjoint, out);
      });
    }
  });
  return out;
}

// The gradient of Σ_ij W_ij k(x_i, x_j) by the logarithms of the kernel's parameters, for the
// symmetric W in the lower triangle of `weights`. No matrix of derivatives is held.
inline Vector parameter_gradient(const Kernel& kernel, const Matrix& points,
                                 const Eigen::Ref<const Matrix>& weights,
                                 const Execution& execution = {}) {
  const Measurements set = Measurements::values_at(points);
  const Plan plan = make_plan(kernel, set, set);
  const Index n = set.size(), count = tile_count(n);
  Matrix sums = Matrix::Zero(kernel.parameter_count(), count);
  parallel_for(count, kTileGrain / count, execution, [&](Index c, Worker&) {
    const Span columns = tile_span(c, n);
    Vector sum = Vector::Zero(sums.rows());
    for (Index r = c; r < count; ++r) {
      const Span rows = tile_span(r, n);
      Matrix tile = 2 * weights.block(rows.start, columns.start, rows.size, columns.size);
      if (r == c) {
        tile.triangularView<Eigen::StrictlyUpper>().setZero();
        tile.diagonal() /= 2;
      }
      double* out = sum.data();
      plan.backward(rows, columns, tile, [&](const Plan& part, const Matrix& adjoint) {
        if (part.leaf) {
          part.leaf->add_scale_gradient(rows, columns, adjoint, out);
          out += part.leaf->kernel().parameter_count();
        } else {
          *out++ += part.left[0] * adjoint.sum();
        }
      });
    }
    sums.col(c) = sum;
  });
  return sums.rowwise().sum();
}

}  // namespace optinfer::kernels
