// Points as one leaf kernel sees them, and the distances or inner products between them.
#pragma once

#include "optinfer/kernels/kernel.hpp"
#include "optinfer/kernels/measurements.hpp"
#include "optinfer/kernels/products.hpp"

namespace optinfer::kernels {

// From this many dimensions on, distances come from a matrix product.
inline constexpr Index kWide = 12;
// The product cancels where r² is under this fraction of |y|², so those few are done directly.
inline constexpr double kClose = 1e-2;

// Where a leaf puts its origin. For a radial one it is amid the points, so that their differences
// keep their digits: the median of a few, which a far point does not move.
inline Vector centre(const Kernel& leaf, const Measurements& set) {
  Vector out = Vector::Constant(set.dimension(), leaf.brownian() ? leaf.offset : 0.0);
  const auto median = [](double a, double b, double c) {
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  };
  for (Index k = 0; k < out.size() && leaf.radial(); ++k) {
    const auto at = [&](Index ninth) { return set.points((2 * ninth + 1) * set.size() / 18, k); };
    const auto of_three = [&](Index first) {
      return median(at(first), at(first + 3), at(first + 6));
    };
    out[k] = median(of_three(0), of_three(1), of_three(2));
  }
  return out;
}

// Measurements in the coordinates of a leaf: its dimensions alone, centred, of unit length scale.
struct LeafSide : Measurements {
  Matrix transposed;      // the points, if `prepare_for` found it worth while
  Vector half_norms;      // |x|² / 2
  Vector along_gradient;  // b·x
  Vector trace;           // of C
  bool plain;             // point values with coefficient one
  bool isotropic;         // a + c Δ under a radial kernel, which then depends on the distance alone

  LeafSide(const Kernel& leaf, const Measurements& source, const Vector& centre) {
    const Index n = source.size(), d = std::ssize(leaf.dims);
    const Vector scale = Vector::NullaryExpr(d, [&](Index k) { return leaf.length_scale(k); });
    value = source.value;
    points.resize(n, d);
    half_norms.setZero(n);
    if (source.gradient.size()) gradient.resize(n, d);
    if (source.diagonal.size()) diagonal.resize(n, d);
    if (source.mixed.size()) mixed.resize(n, d * (d - 1) / 2);
    for (Index k = 0; k < d; ++k) {
      const Index dim = leaf.dims[k];
      simd_for(n, [to = &points(0, k), from = &source.points(0, dim), norms = half_norms.data(),
                   origin = centre[dim], length = scale[k]](Index i) {
        to[i] = (from[i] - origin) / length;
        norms[i] += 0.5 * to[i] * to[i];
      });
      if (gradient.size()) gradient.col(k) = source.gradient.col(dim) / scale[k];
      if (diagonal.size()) diagonal.col(k) = source.diagonal.col(dim) / (scale[k] * scale[k]);
      for (Index l = 0; l < k && mixed.size(); ++l) {
        mixed.col(pair(k, l)) = source.mixed.col(pair(dim, leaf.dims[l])) / (scale[k] * scale[l]);
      }
    }
    if (mixed.isZero(0)) mixed.resize(0, 0);
    if (diagonal.isZero(0) && !mixed.size()) diagonal.resize(0, 0);
    if (gradient.isZero(0)) gradient.resize(0, 0);
    along_gradient.setZero(gradient.rows());
    for (Index k = 0; k < gradient.cols(); ++k) {
      along_gradient += gradient.col(k).cwiseProduct(points.col(k));
    }
    trace.setZero(n);
    for (Index k = 0; k < diagonal.cols() && leaf.radial(); ++k) trace += diagonal.col(k);
    plain = order() == 0 && (value.array() == 1).all();
    isotropic = leaf.radial() && !gradient.size() && !mixed.size();
    for (Index k = 1; k < diagonal.cols(); ++k) isotropic &= diagonal.col(k) == diagonal.col(0);
  }

  // A product reads many wide points on its right faster if each is contiguous.
  void prepare_for(Index n_left) {
    if (dimension() < kWide || size() <= 512 || n_left <= 128) return;
    transposed.resize(dimension(), size());
    transpose_into(points, transposed);
  }
};

namespace detail {

// Sets or adds the terms of r² / 2 from this many coordinates, starting at `first`.
template <int Count, bool Add>
void half_squares(const ConstBlock& x, const ConstBlock& y, Index j, Index first, double* s) {
  std::array<double, Count> to;
  for (int k = 0; k < Count; ++k) to[k] = y(j, first + k);
  simd_for(x.rows(), [s, to, from = x.col(first).data(), step = x.outerStride()](Index i) {
    double sum = 0;
    OPTINFER_UNROLL
    for (int k = 0; k < Count; ++k)
      sum += (from[i + k * step] - to[k]) * (from[i + k * step] - to[k]);
    s[i] = Add ? s[i] + 0.5 * sum : 0.5 * sum;
  });
}

inline void subtract_directly(const ConstBlock& x, const ConstBlock& y, Index j, double* s) {
  const Index first = (x.cols() - 1) % 3 + 1;
  if (first == 1) half_squares<1, false>(x, y, j, 0, s);
  if (first == 2) half_squares<2, false>(x, y, j, 0, s);
  if (first == 3) half_squares<3, false>(x, y, j, 0, s);
  for (Index k = first; k < x.cols(); k += 3) half_squares<3, true>(x, y, j, k, s);
}

// Mends the entries under `close`: one by one if they are few, else the whole column.
inline void mend_close(const ConstBlock& x, const ConstBlock& y, Index j, double close, double* s) {
  const Eigen::Map<const Eigen::ArrayXd> column(s, x.rows());
  if (column.minCoeff() >= close) return;
  if (16 * (column < close).count() > x.rows()) return subtract_directly(x, y, j, s);
  for (Index i = 0; i < x.rows(); ++i) {
    if (s[i] < close) s[i] = 0.5 * (x.row(i) - y.row(j)).squaredNorm();
  }
}

}  // namespace detail

// Sets each column of the tile to the profile's argument, r² / 2 or x·y, and calls next(j, column)
// while that is still in the first cache.
template <class Next>
void fill_arguments(const Kernel& leaf, const LeafSide& left, const LeafSide& right, Span rows,
                    Span columns, Block tile, Next&& next) {
  const ConstBlock x = left.points.middleRows(rows.start, rows.size);
  const ConstBlock y = right.points.middleRows(columns.start, columns.size);
  const Index d = x.cols();
  if (right.transposed.size()) {
    multiply({1, x, right.transposed.middleCols(columns.start, columns.size)}, tile, false);
  } else if (!leaf.radial() || d >= kWide) {
    multiply({1, x, y, true}, tile, false);
  }
  for (Index j = 0; j < columns.size; ++j) {
    double* s = &tile(0, j);
    if (leaf.radial() && d < kWide) {
      detail::subtract_directly(x, y, j, s);
    } else if (leaf.radial()) {
      const double norm = right.half_norms[columns.start + j];
      simd_for(rows.size, [s, norm, norms = &left.half_norms[rows.start]](Index i) {
        s[i] = norms[i] + norm - s[i];
      });
      const Index own = &left == &right ? columns.start + j - rows.start : -1;
      const bool meets_itself = 0 <= own && own < rows.size;
      if (meets_itself) s[own] = kInfinity;
      detail::mend_close(x, y, j, kClose * norm, s);
      if (meets_itself) s[own] = 0;
    }
    next(j, s);
  }
}

// For first derivatives b·∇ₓ and b'·∇ᵧ at wide points, the sums over coordinates that the chain
// rule needs, as matrix products. Each is empty if a side has no derivative.
struct Slopes {
  Matrix left, right, both;  // b·∇ₓs, b'·∇ᵧs and b·b', where s is the profile's argument

  Slopes(const Kernel& leaf, const LeafSide& l, const LeafSide& r, Span rows, Span columns,
         const ConstBlock& arguments) {
    const auto of = [](const Matrix& all, Span span) {
      return all.middleRows(span.start, span.size);
    };
    const auto product = [&](double sign, const Matrix& first, const Matrix& second, Matrix& out) {
      if (!first.size() || !second.size()) return;
      out.resize(rows.size, columns.size);
      multiply({sign, of(first, rows), of(second, columns), true}, out, false);
    };
    product(leaf.radial() ? -1 : 1, l.gradient, r.points, left);
    product(leaf.radial() ? -1 : 1, l.points, r.gradient, right);
    product(1, l.gradient, r.gradient, both);
    for (Index j = 0, at = columns.start; j < columns.size && leaf.radial(); ++j, ++at) {
      if (left.size()) left.col(j) += l.along_gradient.segment(rows.start, rows.size);
      if (right.size()) right.col(j).array() += r.along_gradient[at];
      const double close = kClose * r.half_norms[at];
      if (arguments.col(j).minCoeff() >= close) continue;
      for (Index i = 0; i < rows.size; ++i) {
        if (arguments(i, j) >= close) continue;
        const auto gap = l.points.row(rows.start + i) - r.points.row(at);
        if (left.size()) left(i, j) = l.gradient.row(rows.start + i).dot(gap);
        if (right.size()) right(i, j) = -r.gradient.row(at).dot(gap);
      }
    }
  }

  static bool suit(const LeafSide& l, const LeafSide& r) {
    return l.dimension() >= kWide && std::max(l.order(), r.order()) == 1;
  }
};

}  // namespace optinfer::kernels
