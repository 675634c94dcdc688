// The innermost loops. Eigen fixes its vector width when compiled, whereas NumPy and the BLAS take
// AVX-512 where the processor has it; so these few loops choose their width at run time too.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "optinfer/types.hpp"

#if defined(__GNUC__) && defined(__AVX2__)
#define OPTINFER_AVX512_DISPATCH
#endif

namespace optinfer::kernels {

#ifdef OPTINFER_AVX512_DISPATCH
namespace avx512 {

inline bool available() { return __builtin_cpu_supports("avx512f"); }

template <class Body>
[[gnu::target("avx512f"), gnu::flatten]] void for_each(Index count, Body body) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Index i = 0; i < count; ++i) body(i);
}

// A block of the product that fills half the registers, and the depth that fits the first cache.
inline constexpr Index kRows = 32, kColumns = 4, kDepth = 128;

// Copies up to Height rows, padded with zeros, to consecutive memory.
template <Index Height>
void pack(const Eigen::Ref<const Matrix>& block, double* to) {
  Eigen::Map<Eigen::Matrix<double, Height, Eigen::Dynamic>> panel(to, Height, block.cols());
  if (block.rows() == Height) {
    panel = block.topRows<Height>();
  } else {
    panel.setZero();
    panel.topRows(block.rows()) = block;
  }
}

[[gnu::target("avx512f")]] inline void multiply_panels(const double* x, const double* y,
                                                       Index depth, double* out) {
  constexpr Index kVectors = kRows / 8;
  __m512d sums[kColumns * kVectors] = {};
  for (Index k = 0; k < depth; ++k, x += kRows, y += kColumns) {
#pragma GCC unroll 16
    for (Index s = 0; s < kColumns * kVectors; ++s) {
      sums[s] = _mm512_fmadd_pd(_mm512_load_pd(x + s % kVectors * 8),
                                _mm512_set1_pd(y[s / kVectors]), sums[s]);
    }
  }
#pragma GCC unroll 16
  for (Index s = 0; s < kColumns * kVectors; ++s) _mm512_storeu_pd(out + 8 * s, sums[s]);
}

inline void inner_products(const Eigen::Ref<const Matrix>& x, const Eigen::Ref<const Matrix>& y,
                           Matrix& out) {
  alignas(64) double left[kRows * kDepth];
  Matrix right(kColumns * kDepth, (y.rows() + kColumns - 1) / kColumns);
  Eigen::Matrix<double, kRows, kColumns> block;
  out.setZero();
  for (Index k = 0; k < x.cols(); k += kDepth) {
    const Index depth = std::min(kDepth, x.cols() - k);
    for (Index i = 0; i < x.rows(); i += kRows) {
      const Index height = std::min(kRows, x.rows() - i);
      pack<kRows>(x.block(i, k, height, depth), left);
      for (Index j = 0; j < y.rows(); j += kColumns) {
        const Index width = std::min(kColumns, y.rows() - j);
        double* panel = &right(0, j / kColumns);
        if (i == 0) pack<kColumns>(y.block(j, k, width, depth), panel);
        multiply_panels(left, panel, depth, block.data());
        if (height == kRows && width == kColumns) {
          out.block<kRows, kColumns>(i, j) += block;
        } else {
          out.block(i, j, height, width) += block.topLeftCorner(height, width);
        }
      }
    }
  }
}

}  // namespace avx512
#endif

// Calls body(i) for each i in [0, count), vectorised. No call may read what another writes.
template <class Body>
void simd_for(Index count, Body body) {
#ifdef OPTINFER_AVX512_DISPATCH
  if (avx512::available()) return avx512::for_each(count, body);
#endif
  for (Index i = 0; i < count; ++i) body(i);
}

// Sets `out`, which has the right size, to x yᵀ.
inline void inner_products(const Eigen::Ref<const Matrix>& x, const Eigen::Ref<const Matrix>& y,
                           Matrix& out) {
#ifdef OPTINFER_AVX512_DISPATCH
  if (avx512::available() && std::min({x.rows(), y.rows(), x.cols()}) > 8) {
    return avx512::inner_products(x, y, out);
  }
#endif
  out.noalias() = x * y.transpose();
}

// Whether no value is NaN or infinite, in one pass.
inline bool all_finite(const double* values, Index count) {
  return (Eigen::Map<const Eigen::ArrayXd>(values, count) * 0).sum() == 0;
}

// Sets `to`, which has the right size, to fromᵀ. Eigen vectorises only a transpose in place.
inline void transpose_into(const Eigen::Ref<const Matrix>& from, Eigen::Ref<Matrix> to) {
  const Index rows = from.rows() / 4 * 4, columns = from.cols() / 8 * 8;
  for (Index j = 0; j < columns; j += 8) {
    for (Index i = 0; i < rows; i += 4) {
      for (const Index k : {j, j + 4}) {
        Eigen::Matrix4d block = from.block<4, 4>(i, k);
        block.transposeInPlace();
        to.block<4, 4>(k, i) = block;
      }
    }
  }
  to.rightCols(from.rows() - rows) = from.bottomRows(from.rows() - rows).transpose();
  for (Index j = columns; j < from.cols(); ++j) to.row(j) = from.col(j);
}

// exp(-x) for x ≥ 0, to one unit in the last place; zero where that would be subnormal. It has no
// branch or call, so a loop around it vectorises.
inline double decay(double x) {
  // Adding 1.5 × 2⁵² rounds to a whole number n, which the low bits then hold with the bias 1023.
  constexpr double kShift = 0x1.8p52 + 1023;
  const double shifted = kShift - x * 1.4426950408889634, n = shifted - kShift;
  const double r = (-x - n * 0x1.62e42feep-1) - n * 0x1.a39ef35793c76p-33, q = r * r;
  // Taylor's series, as two chains that run side by side.
  const double even =
      1. / 2 +
      q * (1. / 24 + q * (1. / 720 + q * (1. / 40320 + q * (1. / 3628800 + q * (1. / 479001600)))));
  const double odd =
      1. / 6 + q * (1. / 120 + q * (1. / 5040 + q * (1. / 362880 +
                                                     q * (1. / 39916800 + q * (1. / 6227020800)))));
  const double power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(shifted) << 52);
  const double value = (1 + (r + q * (even + r * odd))) * power;
  // The sign of 708 - x, as a mask: a comparison would become a branch.
  const std::uint64_t keep = (std::bit_cast<std::uint64_t>(708 - x) >> 63) - 1;
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & keep);
}

}  // namespace optinfer::kernels
