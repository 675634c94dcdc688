// Linear measurements of a function: differential operators of order up to two, at points.
#pragma once

#include <vector>

#include "optinfer/types.hpp"

namespace optinfer::kernels {

// Row i is u ↦ a u + b·∇u + C:∇²u at points.row(i). An empty array stands for zeros. Arrays are
// column-major, so that loops over measurements vectorise.
struct Measurements {
  Matrix points;
  Vector value;          // a; never empty
  Matrix gradient = {};  // b
  Matrix diagonal = {};  // C_kk
  Matrix mixed = {};     // C_kl = C_lk for l < k, in column pair(k, l); needs `diagonal`

  static Measurements values_at(const Matrix& points) {
    return {points, Vector::Ones(points.rows())};
  }
  static Index pair(Index k, Index l) { return k > l ? k * (k - 1) / 2 + l : l * (l - 1) / 2 + k; }

  Index size() const { return points.rows(); }
  Index dimension() const { return points.cols(); }
  int order() const { return diagonal.size() ? 2 : gradient.size() ? 1 : 0; }

  Measurements take(const std::vector<Index>& rows) const {
    const auto gather = [&](const Matrix& all) {
      return all.size() ? Matrix(all(rows, Eigen::placeholders::all)) : Matrix();
    };
    return {gather(points), value(rows), gather(gradient), gather(diagonal), gather(mixed)};
  }
};

}  // namespace optinfer::kernels
