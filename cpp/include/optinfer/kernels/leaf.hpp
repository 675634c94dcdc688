// One tile of the Gram matrix of a single leaf kernel.
#pragma once

#include <memory>
#include <optional>

#include "optinfer/kernels/geometry.hpp"
#include "optinfer/kernels/profile.hpp"

namespace optinfer::kernels {

class Leaf {
  const Kernel& kernel_;
  std::shared_ptr<LeafSide> first_, second_;  // the same, for the Gram matrix of one set
  const LeafSide &left_, &right_;

  template <class Array>
  static Eigen::Map<const Eigen::ArrayXd> of(const Array& array, Span rows, Index column = 0) {
    return {array.data() + column * array.rows() + rows.start, rows.size};
  }

  // The k-th entries of u = ∇ₓs and v = ∇ᵧs. Also ∇ₓ∇ᵧs = sign() I.
  double sign() const { return kernel_.radial() ? -1 : 1; }
  auto u(Span rows, Index j, Index k) const {
    return (kernel_.radial() ? 1.0 : 0.0) * of(left_.points, rows, k) +
           sign() * right_.points(j, k);
  }
  auto v(Span rows, Index j, Index k) const {
    return (kernel_.radial() ? right_.points(j, k) : 0.0) + sign() * of(left_.points, rows, k);
  }

 public:
  Leaf(const Kernel& kernel, const Measurements& left, const Measurements& right)
      : Leaf(kernel, left, right, centre(kernel, left)) {}

  const Kernel& kernel() const { return kernel_; }

  void fill(Span rows, Span columns, Block tile) const {
    if (kernel_.brownian()) return fill_brownian(rows, columns, tile);
    if (Slopes::suit(left_, right_)) return fill_wide_slopes(rows, columns, tile);
    const int order = left_.order() + right_.order();
    Profile f(kernel_, rows.size);
    fill_arguments(kernel_, left_, right_, rows, columns, tile, [&](Index j, double* s) {
      if (order == 0) {
        f.replace(s);
        if (left_.plain && right_.plain) return;
        tile.col(j).array() *= right_.value[columns.start + j] * of(left_.value, rows);
        return;
      }
      f.evaluate(s, order);
      if (left_.isotropic && right_.isotropic)
        return apply_laplacians(rows, columns.start + j, f, s);
      tile.col(j) = differentiate(rows, columns.start + j, f);
    });
  }

  // Adds Σ_j adjoint(i, j) ∇ₓ tile(i, j) to row i of `out`. The left side must be plain.
  void add_point_gradient(Span rows, Span columns, const Matrix& adjoint, Matrix& out) const {
    Matrix sum = Matrix::Zero(rows.size, left_.dimension());
    if (kernel_.brownian()) {
      Column one = Column::Ones(rows.size), zero = 0 * one;
      for (Index j = 0; j < columns.size; ++j) {
        sum.array() += adjoint.col(j).array() * brownian(rows, columns.start + j, zero, one);
      }
    } else {
      add_smooth_gradient(rows, columns, adjoint, sum);
    }
    for (Index k = 0; k < sum.cols(); ++k) {
      out.col(kernel_.dims[k]).segment(rows.start, rows.size) +=
          sum.col(k) / kernel_.length_scale(k);
    }
  }

  // Adds Σ_ij adjoint(i, j) ∂tile(i, j) / ∂log ℓ to `out`. Both sides must be plain.
  void add_scale_gradient(Span rows, Span columns, const Matrix& adjoint, double* out) const {
    const Index count = kernel_.parameter_count();
    if (count == 0) return;
    Matrix tile(rows.size, columns.size);
    Profile f(kernel_, rows.size);
    fill_arguments(kernel_, left_, right_, rows, columns, tile, [&](Index j, double* s) {
      f.evaluate(s, 1);
      const Column weights = f[1] * adjoint.col(j).array();
      if (count == 1) out[0] -= 2 * (weights * tile.col(j).array()).sum();
      for (Index k = 0, at = columns.start + j; k < count && count > 1; ++k) {
        out[k] += (kernel_.radial() ? 1 : -2) * (weights * u(rows, at, k) * v(rows, at, k)).sum();
      }
    });
  }

 private:
  Leaf(const Kernel& kernel, const Measurements& left, const Measurements& right, const Vector& at)
      : kernel_(kernel),
        first_(std::make_shared<LeafSide>(kernel, left, at)),
        second_(&left == &right ? first_ : std::make_shared<LeafSide>(kernel, right, at)),
        left_(*first_),
        right_(*second_) {
    second_->prepare_for(left.size());
  }

  // The k-th entries of Cu and C'v, where a prime marks the measurement on the right.
  void left_curvature(Span rows, Index j, Index k, Column& cu) const {
    cu = of(left_.diagonal, rows, k) * u(rows, j, k);
    for (Index m = 0; left_.mixed.size() && m < left_.dimension(); ++m) {
      if (m != k) cu += of(left_.mixed, rows, Measurements::pair(k, m)) * u(rows, j, m);
    }
  }
  void right_curvature(Span rows, Index j, Index k, Column& cv) const {
    cv = right_.diagonal(j, k) * v(rows, j, k);
    for (Index m = 0; right_.mixed.size() && m < right_.dimension(); ++m) {
      if (m != k) cv += right_.mixed(j, Measurements::pair(k, m)) * v(rows, j, m);
    }
  }

  // The chain rule for a + b·∇ + C:∇² in x and a' + b'·∇ + C':∇² in y, applied to f(s).
  // It costs O(d) unless a C has mixed terms.
  Column differentiate(Span rows, Index j, const Profile& f) const {
    const LeafSide &l = left_, &r = right_;
    const double sign = this->sign();
    const Column zero = Column::Zero(rows.size);
    Column p = of(l.trace, rows), p2 = zero + r.trace[j];  // b·u + tr C, and its twin
    Column q = zero, q2 = zero;                            // uᵀCu, and its twin
    Column first = zero, second = zero, third = zero;      // couplings, by derivative of f
    Column cu, cv;
    for (Index k = 0; k < l.dimension(); ++k) {
      const double b2 = r.gradient.size() ? r.gradient(j, k) : 0;
      if (l.gradient.size()) p += of(l.gradient, rows, k) * u(rows, j, k);
      if (b2 != 0) p2 += b2 * v(rows, j, k);
      if (b2 != 0 && l.gradient.size()) first += b2 * of(l.gradient, rows, k);
      if (l.diagonal.size()) {
        left_curvature(rows, j, k, cu);
        q += cu * u(rows, j, k);
        if (b2 != 0) second += sign * b2 * cu;
      }
      if (r.diagonal.size()) {
        right_curvature(rows, j, k, cv);
        q2 += cv * v(rows, j, k);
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

  // That rule for a + b·∇ on both sides, where the sums over coordinates are matrix products.
  void fill_wide_slopes(Span rows, Span columns, Block tile) const {
    fill_arguments(kernel_, left_, right_, rows, columns, tile, [](Index, double*) {});
    const Slopes slopes(kernel_, left_, right_, rows, columns, tile);
    const auto a = of(left_.value, rows);
    Profile f(kernel_, rows.size);
    for (Index j = 0; j < columns.size; ++j) {
      f.evaluate(&tile(0, j), left_.order() + right_.order());
      const double a2 = right_.value[columns.start + j];
      const auto column = [j](const Matrix& matrix) { return matrix.col(j).array(); };
      auto sum = tile.col(j).array();
      sum = a2 * a * f[0];
      if (slopes.left.size()) sum += a2 * f[1] * column(slopes.left);
      if (slopes.right.size()) sum += a * f[1] * column(slopes.right);
      if (!slopes.both.size()) continue;
      sum +=
          sign() * f[1] * column(slopes.both) + f[2] * column(slopes.left) * column(slopes.right);
    }
  }

  // That rule for a + c Δ on both sides, in one pass. It replaces the arguments s by the entries.
  void apply_laplacians(Span rows, Index j, const Profile& f, double* s) const {
    const double d = static_cast<double>(left_.dimension());
    const double a2 = right_.value[j], c2 = right_.order() ? right_.diagonal(j, 0) : 0;
    const double* a = &left_.value[rows.start];
    const double *f0 = f[0].data(), *f1 = f[1].data(), *f2 = f[2].data();
    const auto once = [=](Index i) { return d * f1[i] + 2 * s[i] * f2[i]; };
    if (!left_.order()) {
      return simd_for(rows.size, [=](Index i) { s[i] = a[i] * (a2 * f0[i] + c2 * once(i)); });
    }
    const double* c = &left_.diagonal(rows.start, 0);
    if (!right_.order()) {
      return simd_for(rows.size, [=](Index i) { s[i] = a2 * (a[i] * f0[i] + c[i] * once(i)); });
    }
    simd_for(rows.size, [=, f3 = f[3].data(), f4 = f[4].data()](Index i) {
      const double twice = (d + 2) * (d * f2[i] + 4 * s[i] * f3[i]) + 4 * s[i] * s[i] * f4[i];
      s[i] = a[i] * a2 * f0[i] + (a[i] * c2 + a2 * c[i]) * once(i) + c[i] * c2 * twice;
    });
  }

  // Adds the coefficients of b in the chain rule, weighted by `adjoint` and summed over columns.
  // They are multiples of u and of b', so those sums are matrix products.
  void add_smooth_gradient(Span rows, Span columns, const Matrix& adjoint, Matrix& out) const {
    const LeafSide& r = right_;
    Scratch scratch;
    Block along_u = scratch.matrix(rows.size, columns.size);
    Matrix along_b2(rows.size, r.gradient.size() ? columns.size : 0);
    fill_arguments(kernel_, left_, r, rows, columns, along_u, [](Index, double*) {});
    std::optional<Slopes> slopes;
    if (Slopes::suit(left_, r)) slopes.emplace(kernel_, left_, r, rows, columns, along_u);
    Profile f(kernel_, rows.size);
    Column total = Column::Zero(rows.size), p2, q2, cv;
    for (Index j = 0, at = columns.start; j < columns.size; ++j, ++at) {
      f.evaluate(&along_u(0, j), r.order() + 1);
      const auto weights = adjoint.col(j).array();
      auto factor = along_u.col(j).array();
      if (r.order() == 0) {
        simd_for(rows.size,
                 [to = factor.data(), sum = total.data(), w = weights.data(), f1 = f[1].data(),
                  a2 = r.value[at]](Index i) { sum[i] += to[i] = a2 * f1[i] * w[i]; });
        continue;
      }
      p2.setConstant(rows.size, r.trace[at]);
      q2.setZero(rows.size);
      if (slopes) p2 += slopes->right.col(j).array();
      for (Index k = 0; k < r.dimension() && !slopes; ++k) {
        if (r.gradient.size()) p2 += r.gradient(at, k) * v(rows, at, k);
        if (r.diagonal.size()) {
          right_curvature(rows, at, k, cv);
          q2 += cv * v(rows, at, k);
          out.col(k).array() += 2 * sign() * weights * f[2] * cv;
        }
      }
      factor = weights * (r.value[at] * f[1] + f[2] * p2);
      if (r.order() == 2) factor += weights * f[3] * q2;
      total += factor;
      if (r.gradient.size()) along_b2.col(j) = weights * f[1];
    }
    const auto part = [&](const Matrix& all) {
      return all.middleRows(columns.start, columns.size);
    };
    multiply({sign(), along_u, part(r.points)}, out, true);
    if (r.gradient.size()) multiply({sign(), along_b2, part(r.gradient)}, out, true);
    if (!kernel_.radial()) return;
    out.array() += left_.points.middleRows(rows.start, rows.size).array().colwise() * total;
  }

  // Column j of a Brownian leaf, under a + b ∂ on the left.
  Column brownian(Span rows, Index j, const Column& a, const Column& b) const {
    const auto x = of(left_.points, rows);
    const double y = right_.points(j, 0), a2 = right_.value[j];
    const double b2 = right_.gradient.size() ? right_.gradient(j, 0) : 0;
    const Column low = x.min(y);
    if (kernel_.family == Family::kBrownian) return a2 * a * low;
    return low * (a2 * a * low * (3 * x.max(y) - low) / 6 + a2 * b * (y - 0.5 * low) +
                  b2 * a * (x - 0.5 * low) + b2 * b);
  }

  void fill_brownian(Span rows, Span columns, Block tile) const {
    Column a = of(left_.value, rows), b = Column::Zero(rows.size);
    if (left_.gradient.size()) b = of(left_.gradient, rows);
    for (Index j = 0; j < columns.size; ++j) tile.col(j) = brownian(rows, columns.start + j, a, b);
  }
};

}  // namespace optinfer::kernels
