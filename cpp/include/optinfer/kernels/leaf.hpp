// One tile of the Gram matrix of a single leaf kernel.
#pragma once

#include <memory>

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
      Matrix tile(rows.size, columns.size);
      Profile f(kernel_, rows.size);
      fill_arguments(kernel_, left_, right_, rows, columns, tile, [&](Index j, double* s) {
        f.evaluate(s, right_.order() + 1);
        add_gradient_column(rows, columns.start + j, f, adjoint.col(j).array(), sum);
      });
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

  // Adds the coefficients of b in the chain rule, times `weights`, to the columns of `out`.
  void add_gradient_column(Span rows, Index j, const Profile& f, const Column& weights,
                           Matrix& out) const {
    const LeafSide& r = right_;
    Column p2 = Column::Constant(rows.size, r.trace[j]), q2 = Column::Zero(rows.size), cv;
    for (Index k = 0; k < r.dimension(); ++k) {
      if (r.gradient.size()) p2 += r.gradient(j, k) * v(rows, j, k);
      if (r.diagonal.size()) {
        right_curvature(rows, j, k, cv);
        q2 += cv * v(rows, j, k);
        out.col(k).array() += 2 * sign() * weights * f[2] * cv;
      }
    }
    Column along_u = r.value[j] * f[1];
    if (r.order() >= 1) along_u += f[2] * p2;
    if (r.order() >= 2) along_u += f[3] * q2;
    along_u *= weights;
    const Column along_b2 = sign() * weights * f[1];
    for (Index k = 0; k < r.dimension(); ++k) {
      const double b2 = r.gradient.size() ? r.gradient(j, k) : 0;
      out.col(k).array() += along_u * u(rows, j, k) + b2 * along_b2;
    }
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
