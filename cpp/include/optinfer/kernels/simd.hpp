// The innermost loops. Eigen fixes its vector width when compiled, whereas NumPy and the BLAS take
// AVX-512 where the processor has it; so these few loops choose their width at run time too.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "optinfer/avx512.hpp"
#include "optinfer/types.hpp"

#ifdef __GNUC__
#define OPTINFER_UNROLL _Pragma("GCC unroll 32")
#else
#define OPTINFER_UNROLL
#endif

namespace optinfer::kernels {

using Block = Eigen::Ref<Matrix>;
using ConstBlock = Eigen::Ref<const Matrix>;

// Some rows or columns of a matrix.
struct Span {
  Index start, size;
};

// Reusable memory for a matrix whose columns start on cache lines.
class Scratch {
 public:
  Block matrix(Index rows, Index columns) {
    // An odd number of lines, since columns a power of two apart evict each other.
    const Index stride = ((rows + 7) / 8 | 1) * 8;
    if (memory_.size() < stride * columns + 8) memory_.resize(stride * columns + 8);
    double* start = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64 / 8;
    return Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(start, rows, columns, {stride});
  }

 private:
  Vector memory_;
};

#ifdef OPTINFER_AVX512_DISPATCH
namespace avx512 {

template <class Body>
[[gnu::target("avx512f"), gnu::flatten]] void for_each(Index count, Body body) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Index i = 0; i < count; ++i) body(i);
}

}  // namespace avx512
#endif

// Calls body(i) for each i in [0, count), vectorised. No call may read what another writes.
template <class Body>
void simd_for(Index count, Body body) {
#ifdef OPTINFER_AVX512_DISPATCH
  if (has_avx512()) return avx512::for_each(count, body);
#endif
  for (Index i = 0; i < count; ++i) body(i);
}

// Whether no value is NaN or infinite, in one pass.
inline bool all_finite(const double* values, Index count) {
  using Sums = Eigen::Array<double, 32, 1>;  // enough to hide the latency of addition
  Sums zeros = Sums::Zero();
  for (; count >= 32; count -= 32, values += 32) zeros += 0 * Eigen::Map<const Sums>(values);
  return zeros.sum() + (0 * Eigen::Map<const Eigen::ArrayXd>(values, count)).sum() == 0;
}

// Sets `to`, which has the right size, to fromᵀ. Eigen vectorises only a transpose in place.
inline void transpose_into(const ConstBlock& from, Block to) {
  const Index rows = from.rows() / 8 * 8, columns = from.cols() / 4 * 4;
  for (Index i = 0; i < rows; i += 8) {
    for (Index j = 0; j < columns; j += 4) {
      for (const Index k : {i, i + 4}) {
        Eigen::Matrix4d block = from.block<4, 4>(k, j);
        block.transposeInPlace();
        to.block<4, 4>(j, k) = block;
      }
    }
  }
  for (Index i = rows; i < from.rows(); ++i) to.col(i) = from.row(i);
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
