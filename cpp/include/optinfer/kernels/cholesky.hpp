// Dense Cholesky factorization in place, with the adaptive nugget.
#pragma once

#include <cmath>

#include "optinfer/kernels/triangular.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::kernels {

namespace detail {

// Subtracts a aᵀ from the first columns of a symmetric matrix, on and below the diagonal only.
inline void subtract_square(const ConstBlock& a, Block out, Gemm gemm) {
  constexpr Index kCorner = 2 * kNarrow;
  const Index width = out.cols(), below = out.rows() - width;
  if (below > 0) {
    multiply({-1, a.bottomRows(below), a.topRows(width), true}, out.bottomRows(below), true, gemm);
  }
  if (width > kCorner) {
    const Index cut = half_of(width), rest = width - cut;
    subtract_square(a.topRows(width), out.topLeftCorner(width, cut), gemm);
    return subtract_square(a.middleRows(cut, rest), out.block(cut, cut, rest, rest), gemm);
  }
  alignas(64) Eigen::Matrix<double, kCorner, kCorner> square;
  auto corner = square.topLeftCorner(width, width);
  multiply({1, a.topRows(width), a.topRows(width), true}, corner, false, gemm);
  out.topRows(width).triangularView<Eigen::Lower>() -= corner;
}

// Overwrites the first columns of a lower triangle by those of its factor, if there is one.
inline bool factor_columns(Block a, Gemm gemm) {
  const Index width = a.cols(), below = a.rows() - width;
  if (width > kNarrow) {
    const Index cut = half_of(width);
    if (!factor_columns(a.leftCols(cut), gemm)) return false;
    Block rest = a.bottomRightCorner(a.rows() - cut, width - cut);
    subtract_square(a.bottomLeftCorner(rest.rows(), cut), rest, gemm);
    return factor_columns(rest, gemm);
  }
  for (Index j = 0; j < width; ++j) {
    if (!(a(j, j) > 0)) return false;
    a(j, j) = std::sqrt(a(j, j));
    const double inverse = 1 / a(j, j);
    for (Index i = j + 1; i < width; ++i) {
      a(i, j) *= inverse;
      for (Index k = j + 1; k <= i; ++k) a(i, k) -= a(i, j) * a(k, j);
    }
  }
  if (below > 0) solve_rows(a.topRows(width), a.bottomRows(below), false, gemm);
  return true;
}

// A large matrix goes one block of columns at a time, so that the job can be cancelled.
inline bool factorize(Block a, Gemm gemm, const Execution& execution) {
  const Index n = a.rows(), step = n <= 5000 ? n : 1024;
  for (Index j = 0; j < n; j += step) {
    Block columns = a.block(j, j, n - j, std::min(step, n - j));
    for (Index k = 0; k < j; k += step) {
      if (execution.interrupted && execution.interrupted()) throw Cancelled();
      subtract_square(a.block(j, k, n - j, step), columns, gemm);
    }
    if (!factor_columns(columns, gemm)) return false;
  }
  return true;
}

}  // namespace detail

// The first and last rows show a matrix with one triangle filled, for far less than all would.
inline bool ends_are_symmetric(const ConstBlock& matrix) {
  const double tolerance = 1e-6 * matrix.diagonal().cwiseAbs().maxCoeff();
  const auto agrees = [&](Index i) {
    return (matrix.col(i) - matrix.row(i).transpose()).cwiseAbs().maxCoeff() <= tolerance;
  };
  return agrees(0) && agrees(matrix.rows() - 1);
}

// Factors Θ + diag(noise) + η diag(Θ) into the lower triangle of `matrix`, which holds all of Θ.
// On failure η grows tenfold and Θ is restored from the upper triangle, so no copy is needed.
// Returns the η that worked, or NaN if none up to `max_nugget` did.
inline double cholesky(Block matrix, VectorView noise, double nugget, double max_nugget,
                       Gemm gemm = nullptr, const Execution& execution = {}) {
  gemm = gemm_for(std::pow(matrix.rows(), 3) / 3, gemm);
  const Vector diagonal = matrix.diagonal();
  // A measurement without variance is uncorrelated with the rest, and any positive pivot will do.
  const double typical = diagonal.any() ? diagonal.cwiseAbs().mean() : 1.0;
  const Vector scale = (diagonal.array() == 0).select(typical, diagonal);
  for (;;) {
    matrix.diagonal() = diagonal + noise + nugget * scale;
    // Without a nugget, rounding alone can give a repeated point a positive pivot.
    const double least = nugget == 0 ? 8 * kEpsilon : 0;
    if (detail::factorize(matrix, gemm, execution) &&
        (matrix.diagonal().array().square() > least * scale.array()).all()) {
      return nugget;
    }
    if (nugget >= max_nugget) return kNaN;
    nugget = std::min(nugget < kEpsilon ? 1e-12 : 10 * nugget, max_nugget);
    matrix.triangularView<Eigen::StrictlyLower>() = matrix.transpose();
  }
}

}  // namespace optinfer::kernels
