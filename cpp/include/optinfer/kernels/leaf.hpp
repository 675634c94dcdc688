// One tile of the Gram matrix of a single leaf kernel.
#pragma once

#include "optinfer/kernels/measurements.hpp"
#include "optinfer/kernels/profile.hpp"

namespace optinfer::kernels {

// The rows or the columns of a tile.
struct Span {
  Index start, size;
};

// Measurements in the coordinates of a leaf: its dimensions alone, centred, of unit length scale.
struct LeafSide : Measurements {
  Vector half_norms;  // |x|² / 2
  Vector trace;       // of C
  bool plain;         // point values with coefficient one

  LeafSide(const Kernel& leaf, const Measurements& source, const Vector& centre) {
    const Index n = source.size(), d = std::ssize(leaf.dims);
    const Vector& scale = leaf.length_scales;
    value = source.value;
    points.resize(n, d);
    if (source.gradient.size()) gradient.resize(n, d);
    if (source.diagonal.size()) diagonal.resize(n, d);
    if (source.mixed.size()) mixed.resize(n, d * (d - 1) / 2);
    for (Index k = 0; k < d; ++k) {
      const Index dim = leaf.dims[k];
      points.col(k) = (source.points.col(dim).array() - centre[dim]) / scale[k];
      if (gradient.size()) gradient.col(k) = source.gradient.col(dim) / scale[k];
      if (diagonal.size()) diagonal.col(k) = source.diagonal.col(dim) / (scale[k] * scale[k]);
      for (Index l = 0; l < k && mixed.size(); ++l) {
        mixed.col(pair(k, l)) = source.mixed.col(pair(dim, leaf.dims[l])) / (scale[k] * scale[l]);
      }
    }
    if (mixed.isZero(0)) mixed.resize(0, 0);
    if (diagonal.isZero(0) && !mixed.size()) diagonal.resize(0, 0);
    if (gradient.isZero(0)) gradient.resize(0, 0);
    half_norms.setZero(n);
    trace.setZero(n);
    for (Index k = 0; k < d; ++k) half_norms += 0.5 * points.col(k).cwiseAbs2();
    for (Index k = 0; k < diagonal.cols() && leaf.radial(); ++k) trace += diagonal.col(k);
    plain = order() == 0 && (value.array() == 1).all();
  }
};

class Leaf {
 public:
  Leaf(const Kernel& kernel, const Measurements& left, const Measurements& right)
      : Leaf(kernel, left, right, centre(kernel, right)) {}

  const Kernel& kernel() const { return kernel_; }
  const LeafSide& left() const { return left_; }
  const LeafSide& right() const { return right_; }

  void fill(Span rows, Span columns, Matrix& tile) const {
    if (kernel_.brownian()) return fill_brownian(rows, columns, tile);
    fill_arguments(rows, columns, tile);
    const int order = left_.order() + right_.order();
    Derivatives f;
    for (Index j = 0; j < columns.size; ++j) {
      profile(kernel_, tile.col(j).array(), order, f);
      if (order > 0) {
        tile.col(j) = differentiate(rows, columns.start + j, f);
      } else if (left_.plain && right_.plain) {
        tile.col(j) = f[0];
      } else {
        tile.col(j) = right_.value[columns.start + j] * of(left_.value, rows) * f[0];
      }
    }
  }

  // Sets the tile to the profile's argument: r² / 2 or x·y.
  void fill_arguments(Span rows, Span columns, Matrix& tile) const {
    const auto x = left_.points.middleRows(rows.start, rows.size);
    const auto y = right_.points.middleRows(columns.start, columns.size);
    tile.resize(rows.size, columns.size);
    if (!kernel_.radial() || x.cols() >= kWide) tile.noalias() = x * y.transpose();
    if (!kernel_.radial()) return;
    for (Index j = 0; j < columns.size; ++j) {
      auto s = tile.col(j).array();
      if (x.cols() < kWide) {
        s = 0.5 * (x.col(0).array() - y(j, 0)).square();
        for (Index k = 1; k < x.cols(); ++k) s += 0.5 * (x.col(k).array() - y(j, k)).square();
        continue;
      }
      const double norm = right_.half_norms[columns.start + j];
      s = of(left_.half_norms, rows) + norm - s;
      // The product cancels for close points, so those few are subtracted directly.
      if (s.minCoeff() > kClose * norm) continue;
      for (Index i = 0; i < rows.size; ++i) {
        if (!(s[i] > kClose * norm)) s[i] = 0.5 * (x.row(i) - y.row(j)).squaredNorm();
      }
    }
  }

 private:
  // From this many dimensions on, distances come from a matrix product.
  static constexpr Index kWide = 12;
  static constexpr double kClose = 1e-2;

  Leaf(const Kernel& kernel, const Measurements& left, const Measurements& right, const Vector& at)
      : kernel_(kernel), left_(kernel, left, at), right_(kernel, right, at) {}

  static Vector centre(const Kernel& kernel, const Measurements& side) {
    if (kernel.radial()) return side.points.colwise().mean();
    return Vector::Constant(side.dimension(), kernel.brownian() ? kernel.offset : 0.0);
  }

  template <class Array>
  static Eigen::Map<const Eigen::ArrayXd> of(const Array& array, Span rows, Index column = 0) {
    return {array.data() + column * array.rows() + rows.start, rows.size};
  }

  // The chain rule for a + b·∇ + C:∇² in x and a' + b'·∇ + C':∇² in y, applied to f(s).
  // With u = ∇ₓs, v = ∇ᵧs and ∇ₓ∇ᵧs = sign I, it costs O(d) unless a C has mixed terms.
  Column differentiate(Span rows, Index j, const Derivatives& f) const {
    const LeafSide &l = left_, &r = right_;
    const bool radial = kernel_.radial();
    const double sign = radial ? -1 : 1;
    const Index d = l.dimension();
    const auto get_u = [&](Index k, Column& u) {
      u = (radial ? 1.0 : 0.0) * of(l.points, rows, k) + sign * r.points(j, k);
    };
    const auto get_v = [&](Index k, Column& v) {
      v = (radial ? r.points(j, k) : 0.0) + sign * of(l.points, rows, k);
    };
    const Column zero = Column::Zero(rows.size);
    Column p = of(l.trace, rows), p2 = zero + r.trace[j];  // b·u + tr C, and its twin
    Column q = zero, q2 = zero;                            // uᵀCu, and its twin
    Column first = zero, second = zero, third = zero;      // couplings, by derivative of f
    Column u, v, cu, cv, other;                            // k-th entries of u, v, Cu and C'v
    for (Index k = 0; k < d; ++k) {
      get_u(k, u);
      get_v(k, v);
      if (l.gradient.size()) p += of(l.gradient, rows, k) * u;
      if (r.gradient.size()) p2 += r.gradient(j, k) * v;
      if (l.gradient.size() && r.gradient.size()) {
        first += r.gradient(j, k) * of(l.gradient, rows, k);
      }
      if (l.diagonal.size()) {
        cu = of(l.diagonal, rows, k) * u;
        for (Index m = 0; m < d && l.mixed.size(); ++m) {
          if (m == k) continue;
          get_u(m, other);
          cu += of(l.mixed, rows, Measurements::pair(k, m)) * other;
        }
        q += cu * u;
        if (r.gradient.size()) second += sign * r.gradient(j, k) * cu;
      }
      if (r.diagonal.size()) {
        cv = r.diagonal(j, k) * v;
        for (Index m = 0; m < d && r.mixed.size(); ++m) {
          if (m == k) continue;
          get_v(m, other);
          cv += r.mixed(j, Measurements::pair(k, m)) * other;
        }
        q2 += cv * v;
        if (l.gradient.size()) second += sign * of(l.gradient, rows, k) * cv;
      }
      if (l.diagonal.size() && r.diagonal.size()) {
        second += r.diagonal(j, k) * of(l.diagonal, rows, k);
        third += cu * cv;
      }
    }
    for (Index m = 0; m < l.mixed.cols() && r.mixed.size(); ++m) {
      second += 2 * r.mixed(j, m) * of(l.mixed, rows, m);
    }

    const auto a = of(l.value, rows);
    const double a2 = r.value[j];
    const int order = l.order() + r.order();
    Column sum = a2 * a * f[0] + f[1] * (a * p2 + a2 * p + sign * first);
    if (order >= 2) sum += f[2] * (a * q2 + a2 * q + p * p2 + 2 * second);
    if (order >= 3) sum += f[3] * (p * q2 + p2 * q + 4 * sign * third);
    if (order >= 4) sum += f[4] * q * q2;
    return sum;
  }

  void fill_brownian(Span rows, Span columns, Matrix& tile) const {
    tile.resize(rows.size, columns.size);
    const auto x = of(left_.points, rows), a = of(left_.value, rows);
    Column b = Column::Zero(rows.size);
    if (left_.gradient.size()) b = of(left_.gradient, rows);
    for (Index j = 0; j < columns.size; ++j) {
      const Index at = columns.start + j;
      const double y = right_.points(at, 0), a2 = right_.value[at];
      const double b2 = right_.gradient.size() ? right_.gradient(at, 0) : 0;
      const Column low = x.min(y);
      if (kernel_.family == Family::kBrownian) {
        tile.col(j) = a2 * a * low;
      } else {
        tile.col(j) = low * (a2 * a * low * (3 * x.max(y) - low) / 6 + a2 * b * (y - 0.5 * low) +
                             b2 * a * (x - 0.5 * low) + b2 * b);
      }
    }
  }

  const Kernel& kernel_;
  LeafSide left_, right_;
};

}  // namespace optinfer::kernels
