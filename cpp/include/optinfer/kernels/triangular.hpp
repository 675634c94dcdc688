// Solves with a lower triangular L. Halving L leaves nearly all the work to matrix products, which
// OpenBLAS runs up to five times as fast as its own triangular routines.
#pragma once

#include <vector>

#include "optinfer/kernels/products.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::kernels {

// Recursions stop at this width.
inline constexpr Index kNarrow = 8;

// About half of n, at a multiple that suits vector kernels.
inline Index half_of(Index n) {
  const Index unit = n > 48 ? 32 : n > kNarrow ? kNarrow : 1;
  return (n / 2 + unit - 1) / unit * unit;
}

namespace detail {

template <int Width>
void substitute(const ConstBlock& lower, Block& x, bool transpose) {
  // Lᵀ is lower triangular too, if it is read from the far corner.
  std::array<std::array<double, Width>, Width> l{};
  for (int j = 0; j < Width; ++j) {
    for (int k = 0; k <= j; ++k) {
      l[j][k] = transpose ? lower(Width - 1 - k, Width - 1 - j) : lower(j, k);
    }
    l[j][j] = 1 / l[j][j];
  }
  const Index step = transpose ? -x.outerStride() : x.outerStride();
  simd_for(x.rows(), [l, step, first = &x(0, transpose ? Width - 1 : 0)](Index i) {
    double solved[Width];
    OPTINFER_UNROLL
    for (int j = 0; j < Width; ++j) {
      double sum = first[i + j * step];
      OPTINFER_UNROLL
      for (int k = 0; k < j; ++k) sum -= l[j][k] * solved[k];
      solved[j] = sum * l[j][j];
    }
    OPTINFER_UNROLL
    for (int j = 0; j < Width; ++j) first[i + j * step] = solved[j];
  });
}

}  // namespace detail

// Replaces each row x by L⁻¹ x or L⁻ᵀ x. Rows lie side by side in memory, so they vectorise.
inline void solve_rows(const ConstBlock& lower, Block x, bool transpose, Gemm gemm = nullptr) {
  constexpr Index kCached = 256;
  const Index n = lower.rows();
  if (x.rows() == 1 && x.outerStride() == 1) {
    Eigen::Map<Vector> only(x.data(), n);
    if (transpose) return lower.transpose().triangularView<Eigen::Upper>().solveInPlace(only);
    return lower.triangularView<Eigen::Lower>().solveInPlace(only);
  }
  if (n == kNarrow) return detail::substitute<kNarrow>(lower, x, transpose);
  if (n == 1) return detail::substitute<1>(lower, x, transpose);
  if (n <= kCached / 2 && x.rows() > kCached) {
    for (Index i = 0; i < x.rows(); i += kCached) {
      solve_rows(lower, x.middleRows(i, std::min(kCached, x.rows() - i)), transpose, gemm);
    }
    return;
  }
  const Index cut = half_of(n);
  Span known{0, cut}, unknown{cut, n - cut};
  if (transpose) std::swap(known, unknown);
  const auto part = [&](Span span) { return x.middleCols(span.start, span.size); };
  const auto solve = [&](Span span) {
    solve_rows(lower.block(span.start, span.start, span.size, span.size), part(span), transpose,
               gemm);
  };
  solve(known);
  multiply({-1, part(known), lower.bottomLeftCorner(n - cut, cut), !transpose}, part(unknown), true,
           gemm);
  solve(unknown);
}

// Row g holds the diagonal block of (L Lᵀ)⁻¹ of this size that begins at starts[g], which ascend.
inline RowMatrix inverse_blocks(const ConstBlock& lower, const std::vector<Index>& starts,
                                Index size, Gemm gemm = nullptr, const Execution& execution = {}) {
  const Index n = lower.rows(), total = std::ssize(starts);
  const Index batch = (n / 512 + 1) * 32;
  gemm = gemm_for(std::pow(n, 2) * static_cast<double>(total * size) / 3, gemm);
  RowMatrix out(total, size * size);
  std::vector<Scratch> scratch(execution.workers);
  parallel_for((total + batch - 1) / batch, 1, execution, [&](Index b, Worker& worker) {
    const Index g = b * batch;
    // L⁻¹ keeps the leading zeros of a unit vector, so only the rest of L is needed.
    const Index count = std::min(batch, total - g), rest = n - starts[g];
    Block units = scratch[worker.id()].matrix(count * size, rest);
    units.setZero();
    for (Index i = 0; i < units.rows(); ++i)
      units(i, starts[g + i % count] - starts[g] + i / count) = 1;
    solve_rows(lower.bottomRightCorner(rest, rest), units, false, gemm);
    for (Index entry = 0; entry < size * size; ++entry) {
      Vector sums = Vector::Zero(count);
      for (Index j = 0; j < rest; ++j) {
        const auto column = [&](Index k) { return units.col(j).segment(k * count, count); };
        sums += column(entry / size).cwiseProduct(column(entry % size));
      }
      out.col(entry).segment(g, count) = sums;
    }
  });
  return out;
}

}  // namespace optinfer::kernels
