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
inline constexpr Index kTileGrain = 8;

// Copies a tile into `out` at (row, column). A matrix too large for the cache is written around it:
// an ordinary store would first read each line from memory, which costs as much as the kernel.
inline void store(const Matrix& tile, Eigen::Ref<Matrix> out, Index row, Index column) {
#ifdef EIGEN_VECTORIZE_AVX
  if (out.size() > (1 << 22) && tile.rows() == kTile) {
    for (Index j = 0; j < tile.cols(); ++j) {
      const double* from = &tile(0, j);
      double* to = &out(row, column + j);
      Index i = 0;
      for (; reinterpret_cast<std::uintptr_t>(to + i) % 64 != 0 && i < kTile; ++i) to[i] = from[i];
      for (; i + 8 <= kTile; i += 8) {
        _mm256_stream_pd(to + i, _mm256_loadu_pd(from + i));
        _mm256_stream_pd(to + i + 4, _mm256_loadu_pd(from + i + 4));
      }
      for (; i < kTile; ++i) to[i] = from[i];
    }
    return _mm_sfence();
  }
#endif
  out.block(row, column, tile.rows(), tile.cols()) = tile;
}

// out(i, j) is the covariance of left[i] and right[j].
inline void gram(const Kernel& kernel, const Measurements& left, const Measurements& right,
                 Eigen::Ref<Matrix> out, const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, left, right);
  const Index down = tile_count(left.size()), across = tile_count(right.size());
  std::vector<Matrix> tiles(execution.workers);
  parallel_for(down * across, kTileGrain, execution, [&](Index t, Worker& worker) {
    const Span rows = tile_span(t % down, left.size()), columns = tile_span(t / down, right.size());
    Matrix& tile = tiles[worker.id()];
    plan.fill(rows, columns, tile);
    store(tile, out, rows.start, columns.start);
  });
}

// The Gram matrix of one set. Half is computed, and the result is exactly symmetric.
inline void gram(const Kernel& kernel, const Measurements& set, Eigen::Ref<Matrix> out,
                 const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, set, set);
  const Index n = set.size(), count = tile_count(n);
  std::vector<Matrix> tiles(execution.workers);
  parallel_for(count * count, 2 * kTileGrain, execution, [&](Index t, Worker& worker) {
    const Span rows = tile_span(t % count, n), columns = tile_span(t / count, n);
    if (rows.start < columns.start) return;
    Matrix& tile = tiles[worker.id()];
    plan.fill(rows, columns, tile);
    if (rows.start == columns.start) {
      tile.triangularView<Eigen::StrictlyUpper>() = tile.transpose();
    } else {
      store(tile, out, rows.start, columns.start);
      tile.transposeInPlace();  // vectorised, unlike a transposing copy
    }
    store(tile, out, columns.start, rows.start);
  });
}

// The prior variance of each measurement.
inline Vector gram_diagonal(const Kernel& kernel, const Measurements& set,
                            const Execution& execution = {}) {
  constexpr Index kBlock = 8;  // a vector of entries costs little more than one
  const Plan plan = make_plan(kernel, set, set);
  Vector out(set.size());
  std::vector<Matrix> tiles(execution.workers);
  parallel_for((set.size() + kBlock - 1) / kBlock, 512, execution, [&](Index b, Worker& worker) {
    const Span span{b * kBlock, std::min(kBlock, set.size() - b * kBlock)};
    plan.fill(span, span, tiles[worker.id()]);
    out.segment(span.start, span.size) = tiles[worker.id()].diagonal();
  });
  return out;
}

// gram(left, right) * weights, without holding the matrix.
inline Matrix gram_times(const Kernel& kernel, const Measurements& left, const Measurements& right,
                         const Matrix& weights, const Execution& execution = {}) {
  const Plan plan = make_plan(kernel, left, right);
  const Index across = tile_count(right.size());
  Matrix out = Matrix::Zero(left.size(), weights.cols());
  std::vector<Matrix> tiles(execution.workers);
  const Index grain = 2 * kTileGrain / across;
  parallel_for(tile_count(left.size()), grain, execution, [&](Index t, Worker& worker) {
    const Span rows = tile_span(t, left.size());
    Matrix& tile = tiles[worker.id()];
    for (Index c = 0; c < across; ++c) {
      const Span columns = tile_span(c, right.size());
      plan.fill(rows, columns, tile);
      out.middleRows(rows.start, rows.size).noalias() +=
          tile * weights.middleRows(columns.start, columns.size);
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
    Derivatives f;
    profile(leaf, factor * part.array().max(0.0), 0, f);
    part = f[0];
  });
}

}  // namespace optinfer::kernels
