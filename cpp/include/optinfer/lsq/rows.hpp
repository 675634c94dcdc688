// Vector loops over the rows of a matrix, which are padded with zeros to whole strips.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "optinfer/avx512.hpp"
#include "optinfer/types.hpp"

namespace optinfer::lsq {

using Row = Eigen::Array<double, 1, Eigen::Dynamic>;

// Rows are processed in strips that fit in vector registers.
inline constexpr Index kStrip = 16;
using Strip = Eigen::Array<double, kStrip, 1>;
using Quad = Eigen::Array<double, 4, 1>;
inline Index padded(Index width) { return (width + kStrip - 1) / kStrip * kStrip; }
inline auto strip(double* data) { return Eigen::Map<Strip>(data); }
inline auto strip(const double* data) { return Eigen::Map<const Strip>(data); }
// Strip::Zero() becomes a memset, which keeps a running sum out of the registers.
inline auto zero_strip() { return Strip::Ones() * 0.0; }
inline auto quad(double* data) { return Eigen::Map<Quad>(data); }
inline constexpr Index kLanes = 8;
using Lanes = Eigen::Array<double, kLanes, 1>;
inline auto lanes(double* data) { return Eigen::Map<Lanes>(data); }
inline auto lanes(const double* data) { return Eigen::Map<const Lanes>(data); }

// Part of a row, held in registers.
template <int kWidth>
struct Block {
  using Values = Eigen::Array<double, kWidth, 1>;
  Values values;

  void load(double weight, const double* row) { values = weight * Eigen::Map<const Values>(row); }
  void add(double weight, const double* row) { values += weight * Eigen::Map<const Values>(row); }
  void store(double* row) const { Eigen::Map<Values>{row} = values; }
  void add_to(double weight, double* row) const { Eigen::Map<Values>{row} += weight * values; }
};

#ifdef OPTINFER_AVX512_DISPATCH
template <int kWidth>
struct WideBlock {
  static constexpr int kVectors = kWidth / 8;
  __m512d values[kVectors];

  [[gnu::target("avx512f")]] void load(double weight, const double* row) {
    for (int v = 0; v < kVectors; ++v) values[v] = weight * _mm512_loadu_pd(row + 8 * v);
  }
  [[gnu::target("avx512f")]] void add(double weight, const double* row) {
    for (int v = 0; v < kVectors; ++v) {
      values[v] = _mm512_fmadd_pd(_mm512_set1_pd(weight), _mm512_loadu_pd(row + 8 * v), values[v]);
    }
  }
  [[gnu::target("avx512f")]] void store(double* row) const {
    for (int v = 0; v < kVectors; ++v) _mm512_storeu_pd(row + 8 * v, values[v]);
  }
  [[gnu::target("avx512f")]] void add_to(double weight, double* row) const {
    for (int v = 0; v < kVectors; ++v, row += 8) {
      _mm512_storeu_pd(row,
                       _mm512_fmadd_pd(_mm512_set1_pd(weight), values[v], _mm512_loadu_pd(row)));
    }
  }
};

// Returns the width that it covered.
template <class Body>
[[gnu::target("avx512f"), gnu::flatten]] Index for_wide_blocks(Index width, const Body& body) {
  Index j = 0;
  for (; j + 80 <= width; j += 80) body.template operator()<WideBlock<80>>(j);
  for (; j + 48 <= width; j += 48) body.template operator()<WideBlock<48>>(j);
  return j;
}
#endif

// Calls body<Block>(j) for blocks that tile a row. Ten vectors to a block fill the registers, and
// hide the latency of the multipliers.
template <class Body>
void for_blocks(Index width, const Body& body) {
  Index j = 0;
#ifdef OPTINFER_AVX512_DISPATCH
  if (width >= 48 && has_avx512()) j = for_wide_blocks(width, body);
#endif
  for (; j + 40 <= width; j += 40) body.template operator()<Block<40>>(j);
  for (; j + 16 <= width; j += 16) body.template operator()<Block<16>>(j);
  if (j < width) body.template operator()<Block<8>>(j);
}

inline void add_scaled(double* sum, double weight, const double* row, Index width) {
  for (Index j = 0; j < width; j += kStrip) strip(sum + j) += weight * strip(row + j);
}

// sum = first + weights[0] * rows[0] + weights[1] * rows[1] + ..., over `count` rows.
inline void add_rows(double* sum, const double* first, const RowMatrix& rows, const double* weights,
                     Index count) {
  for_blocks(rows.cols(), [=, top = rows.data(), width = rows.cols()]<class Part>(Index j) {
    Part total;
    total.load(1, first + j);
    for (Index k = 0; k < count; ++k) total.add(weights[k], top + k * width + j);
    total.store(sum + j);
  });
}

// rows += scale * v v' rows, for `count` rows from `top`.
inline void reflect_rows(double* top, Index width, const double* v, Index count, double scale) {
  for_blocks(width, [=]<class Part>(Index j) {
    // The first row comes last, as v[0] waits for a square root.
    Part total;
    total.load(v[count - 1], top + (count - 1) * width + j);
    for (Index k = count - 2; k >= 0; --k) total.add(v[k], top + k * width + j);
    for (Index k = 0; k < count; ++k) total.add_to(scale * v[k], top + k * width + j);
  });
}

// The widest row that argmax takes.
inline constexpr Index kMaxWidth = 2048;

// The largest of the non-negative scores(i), for i = 0, kLanes, ..., and its place. The place is
// written over the last bits of each score, so that one maximum finds both, to 12 digits.
template <class Scores>
std::pair<double, Index> argmax(Index width, Scores&& scores) {
  using namespace Eigen::internal;
  using Packet = packet_traits<double>::type;
  static constexpr auto kPlaces = [] {
    std::array<double, kMaxWidth> places;
    for (std::int64_t i = 0; i < kMaxWidth; ++i) places[i] = std::bit_cast<double>(i);
    return places;
  }();
  const Packet last_bits = pset1<Packet>(kPlaces.back());
  Lanes best = Lanes::Ones() * 0.0;
  for (Index i = 0; i < width; i += kLanes) {
    Lanes marked = scores(i);
    for (Index l = 0; l < kLanes; l += packet_traits<double>::size) {
      pstoreu(&marked[l],
              por(pandnot(ploadu<Packet>(&marked[l]), last_bits), ploadu<Packet>(&kPlaces[i + l])));
    }
    best = best.max(marked);
  }
  const double top = best.maxCoeff();
  return {top, std::bit_cast<std::int64_t>(top) & (kMaxWidth - 1)};
}

}  // namespace optinfer::lsq
