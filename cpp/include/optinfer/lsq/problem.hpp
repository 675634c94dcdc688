#pragma once

#include <stdexcept>

#include "optinfer/types.hpp"

namespace optinfer::lsq {

// The set lower <= x <= upper, row_lower <= rows x <= row_upper. Any limit may be infinite.
struct Polyhedron {
  Vector lower, upper;
  RowMatrix rows = {};
  Vector row_lower = {}, row_upper = {};
};

// Minimise |y - K x|^2 over a polyhedron. K may have any shape and rank.
struct Problem {
  Problem(RowMatrix response, Polyhedron polyhedron)
      : K(std::move(response)), space(std::move(polyhedron)), used_rows(K.rows()), norms(K.cols()) {
    const Index p = K.cols(), c = space.rows.rows();
    if (p == 0 || space.lower.size() != p || space.upper.size() != p ||
        (c > 0 && space.rows.cols() != p) || space.row_lower.size() != c ||
        space.row_upper.size() != c) {
      throw std::invalid_argument("the shapes of K, the bounds and the constraints disagree");
    }
    units = Vector::Zero(p + c + 1);
    measure_columns();
  }

  // Call after changing K or used_rows.
  void measure_columns() {
    norms.setZero();
    for (Index i = 0; i < used_rows; ++i) norms += K.row(i).cwiseAbs2().transpose();
    norms = norms.cwiseSqrt();
    units.head(norms.size()) = norms;
    for (Index row = 0; row < space.rows.rows(); ++row) {
      const auto cost = norms.array() / space.rows.row(row).transpose().array().abs();
      const double least = (cost > 0).select(cost, kInfinity).minCoeff();
      units[norms.size() + row] = least < kInfinity ? least : 0;
    }
  }

  RowMatrix K;
  Polyhedron space;
  // Only the first rows of K count, so that a reweighted problem can shrink without allocating.
  Index used_rows;
  // Every tolerance is relative to these column norms, which makes answers free of units.
  Vector norms;
  // The norms, then the least change of K x that moves each constraint row by one, then a zero.
  Vector units;
};

}  // namespace optinfer::lsq
