// Gram matrices between linear measurements, assembled tile by tile on many threads.
#pragma once

#include <cstdint>

#include "optinfer/kernels/plan.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::kernels {

inline Index tile_count(Index size) { return (size + kTile - 1) / kTile; }
inline Span tile_span(Index tile, Index size) {
  return {tile * kTile, std::min(kTile, size - tile * kTile)};
}
// Tiles worth starting a thread for.
inline constexpr Index kTileGrain = 16;

// Tiles go straight into a matrix that fits the cache. A larger one is written around the cache:
// an ordinary store would first read each line from memory, which costs as much as the kernel.
inline bool fits_cache(const Block& matrix) { return matrix.size() <= (1 << 22); }

inline void stream(const ConstBlock& tile, Block out) {
#ifdef EIGEN_VECTORIZE_AVX
  const Index n = tile.rows();
  for (Index j = 0; j < tile.cols(); ++j) {
    const double* from = tile.col(j).data();
    double* to = &out(0, j);
    Index i = 0;
    for (; reinterpret_cast<std::uintptr_t>(to + i) % 64 != 0 && i < n; ++i) to[i] = from[i];
    for (; i + 8 <= n; i += 8) {
      _mm256_stream_pd(to + i, _mm256_loadu_pd(from + i));
      _mm256_stream_pd(to + i + 4, _mm256_loadu_pd(from + i + 4));
    }
    for (; i < n; ++i) to[i] = from[i];
  }
  _mm_sfence();
#else
  out = tile;
#endif
}

inline Block block_of(Block matrix, Span rows, Span columns) {
  return matrix.block(rows.start, columns.start, rows.size, columns.size);
}

// out(i, j) is the covariance of left[i] and right[j].
inline void gram(const Kernel& kernel, const Measurements& left, const Measurements& right,
                 Block out, const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, left, right);
  const Index down = tile_count(left.size()), across = tile_count(right.size());
  std::vector<Scratch> scratch(execution.workers);
  parallel_for(down * across, kTileGrain, execution, [&](Index t, Worker& worker) {
    const Span rows = tile_span(t % down, left.size()), columns = tile_span(t / down, right.size());
    if (fits_cache(out)) return plan.fill(rows, columns, block_of(out, rows, columns));
    const Block tile = scratch[worker.id()].matrix(rows.size, columns.size);
    plan.fill(rows, columns, tile);
    stream(tile, block_of(out, rows, columns));
  });
}

// Fills a tile on the diagonal in strips, so that little above the diagonal is computed.
inline void fill_symmetric(const Plan& plan, Span span, Block out) {
  constexpr Index kStrip = 32;
  for (Index j = span.start, end = span.start + span.size; j < end; j += kStrip) {
    const Span strip{j, std::min(kStrip, end - j)}, rows{j, end - j};
    const Span below{j + strip.size, rows.size - strip.size};
    plan.fill(rows, strip, block_of(out, rows, strip));
    transpose_into(block_of(out, below, strip), block_of(out, strip, below));
    Block corner = block_of(out, strip, strip);
    corner.triangularView<Eigen::StrictlyUpper>() = corner.transpose();
  }
}

// The Gram matrix of one set. Half is computed, and the result is exactly symmetric.
inline void gram(const Kernel& kernel, const Measurements& set, Block out,
                 const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, set, set);
  const Index n = set.size(), count = tile_count(n);
  std::vector<std::array<Scratch, 2>> scratch(execution.workers);
  parallel_for(count * count, 2 * kTileGrain, execution, [&](Index t, Worker& worker) {
    const Span rows = tile_span(t / count, n), columns = tile_span(t % count, n);
    if (rows.start < columns.start) return;
    if (rows.start == columns.start) return fill_symmetric(plan, rows, out);
    Block below = block_of(out, rows, columns), above = block_of(out, columns, rows);
    if (out.size() <= (1 << 18)) {
      plan.fill(rows, columns, below);
      return transpose_into(below, above);
    }
    const Block tile = scratch[worker.id()][0].matrix(rows.size, columns.size);
    plan.fill(rows, columns, tile);
    if (fits_cache(out)) {
      below = tile;
      return transpose_into(tile, above);
    }
    const Block mirror = scratch[worker.id()][1].matrix(columns.size, rows.size);
    transpose_into(tile, mirror);
    stream(tile, below);
    stream(mirror, above);
  });
}

// The prior variance of each measurement.
inline Vector gram_diagonal(const Kernel& kernel, const Measurements& set,
                            const Execution& execution = {}) {
  constexpr Index kBlock = 8;  // a vector of entries costs little more than one
  const Plan plan = make_plan(kernel, set, set);
  Vector out(set.size());
  parallel_for((set.size() + kBlock - 1) / kBlock, 512, execution, [&](Index b, Worker&) {
    const Span span{b * kBlock, std::min(kBlock, set.size() - b * kBlock)};
    Eigen::Matrix<double, kBlock, kBlock> tile;
    plan.fill(span, span, tile.topLeftCorner(span.size, span.size));
    out.segment(span.start, span.size) = tile.diagonal().head(span.size);
  });
  return out;
}

// gram(left, right) * weights, without holding the matrix.
inline RowMatrix gram_times(const Kernel& kernel, const Measurements& left,
                            const Measurements& right, RowMatrixView weights,
                            const Execution& execution = {}) {
  // All is transposed, so that the columns of the weights lie side by side and vectorise.
  const Plan plan = make_plan(kernel, right, left);
  RowMatrix out(left.size(), weights.cols());
  std::vector<Scratch> scratch(execution.workers);
  // With few weights, a tile is best read again from the first cache.
  const bool few = weights.cols() < 8;
  const Index height = few ? kLongestColumn : kTile, width = few ? 16 : kTile;
  const Index grain = kTileGrain * kTile * kTile / (width * right.size());
  parallel_for((left.size() + width - 1) / width, grain, execution, [&](Index t, Worker& worker) {
    const Span targets{t * width, std::min(width, left.size() - t * width)};
    auto sums = out.middleRows(targets.start, targets.size).transpose();
    for (Index k = 0; k < right.size(); k += height) {
      const Span known{k, std::min(height, right.size() - k)};
      const Block tile = scratch[worker.id()].matrix(known.size, targets.size);
      plan.fill(known, targets, tile);
      multiply({1, weights.middleRows(known.start, known.size).transpose(), tile}, sums, k > 0);
    }
  });
  return out;
}

// Replaces squared distances by the values of a radial kernel with one length scale.
inline void apply_profile(const Kernel& leaf, Eigen::Ref<Vector> squares,
                          const Execution& execution = {}) {
  const double factor = 0.5 / (leaf.length_scales[0] * leaf.length_scales[0]);
  parallel_for(tile_count(squares.size()), kTileGrain * kTile, execution, [&](Index t, Worker&) {
    const Span span = tile_span(t, squares.size());
    auto part = squares.segment(span.start, span.size);
    part = factor * part.cwiseMax(0.0);
    Profile(leaf, span.size).replace(part.data());
  });
}

}  // namespace optinfer::kernels
