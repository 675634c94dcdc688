// A radial kernel is a function f of s = r² / 2, and a polynomial kernel one of s = x·y.
#pragma once

#include <array>
#include <cmath>

#include "optinfer/kernels/kernel.hpp"
#include "optinfer/kernels/simd.hpp"

namespace optinfer::kernels {

// Matrices are assembled in square tiles, one column of a tile at a time.
inline constexpr Index kTile = 128, kLongestColumn = 2 * kTile;
using Column = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kLongestColumn, 1>;

// A leaf's f and its first derivatives, at the arguments of one column.
class Profile {
 public:
  Profile(const Kernel& leaf, Index size) : leaf_(leaf), size_(size) {}

  // The k-th derivative. Two measurements of second order need four.
  Eigen::Map<const Eigen::ArrayXd> operator[](int k) const { return {f_[k], size_}; }

  void evaluate(const double* s, int order) {
    for (int k = 0; k <= order; ++k) f_[k] = memory_[k];
    compute(s, order);
  }

  // Overwrites the arguments by f.
  void replace(double* s) {
    f_[0] = s;
    compute(s, 0);
  }

 private:
  Eigen::Map<Eigen::ArrayXd> out(int k) { return {f_[k], size_}; }

  void compute(const double* arguments, int order) {
    const Eigen::Map<const Eigen::ArrayXd> s(arguments, size_);
    switch (leaf_.family) {
      case Family::kGaussian:
        return gaussian(arguments, order);
      case Family::kMatern:
        return matern(leaf_.shape, arguments, order);
      case Family::kRationalQuadratic:
        return rational_quadratic(leaf_.shape, s * (1 / leaf_.shape), order);
      case Family::kPolynomial:
        return polynomial(static_cast<int>(leaf_.shape), s + leaf_.offset, order);
      default:
        out(0) = 2 * s;
    }
  }

  void gaussian(const double* s, int order) {
    if (order == 0) return simd_for(size_, [s, f = f_[0]](Index i) { f[i] = decay(s[i]); });
    simd_for(size_, [s, even = f_[0], odd = f_[1]](Index i) { odd[i] = -(even[i] = decay(s[i])); });
    for (int k = 2; k <= order; ++k) f_[k] = f_[k - 2];
  }

  // With t = √(2ν) r and ν = p + 1/2, the k-th derivative is (-2ν)^k θ_{p-k}(t) exp(-t) / θ_p(0).
  // θ_n are the reverse Bessel polynomials, and θ_{-n}(t) = θ_{n-1}(t) / t^(2n-1).
  void matern(double nu, const double* s, int order) {
    static constexpr double kBessel[5][5] = {
        {1}, {1, 1}, {3, 3, 1}, {15, 15, 6, 1}, {105, 105, 45, 10, 1}};
    const int p = static_cast<int>(nu);
    double *t = memory_[5], *tail = memory_[6];
    Eigen::Map<Eigen::ArrayXd> roots(t, size_);
    roots = (4 * nu * Eigen::Map<const Eigen::ArrayXd>(s, size_)).min(800.0 * 800.0);
    simd_for(size_, [t](Index i) { t[i] = std::sqrt(t[i]); });
    simd_for(size_, [t, tail](Index i) { tail[i] = decay(t[i]); });
    double factor = 1 / kBessel[p][0];
    for (int k = 0; k <= order; ++k, factor *= -2 * nu) {
      const auto c = std::to_array(kBessel[k <= p ? p - k : k - p - 1]);
      simd_for(size_, [c, factor, t, tail, f = f_[k]](Index i) {
        f[i] =
            factor * tail[i] * (c[0] + t[i] * (c[1] + t[i] * (c[2] + t[i] * (c[3] + t[i] * c[4]))));
      });
      // These poles are always multiplied by a higher power of the distance, so any cap is exact.
      for (int power = 2 * (k - p) - 1; power > 0; --power) out(k) /= roots.max(1e-30);
    }
  }

  void rational_quadratic(double alpha, const Column& ratio, int order) {
    if (alpha == 0.5) {
      simd_for(size_, [r = ratio.data(), f = f_[0]](Index i) { f[i] = 1 / std::sqrt(1 + r[i]); });
    } else if (alpha == 1) {
      simd_for(size_, [r = ratio.data(), f = f_[0]](Index i) { f[i] = 1 / (1 + r[i]); });
    } else {
      out(0) = (-alpha * ratio.log1p()).exp();
    }
    for (int k = 1; k <= order; ++k) out(k) = -(alpha + k - 1) / alpha * out(k - 1) / (1 + ratio);
  }

  void polynomial(int degree, const Column& base, int order) {
    double factor = 1;
    for (int k = 0; k <= order; factor *= degree - k, ++k) {
      out(k).setConstant(factor);
      for (int power = degree - k; power > 0; --power) out(k) *= base;
    }
  }

  alignas(64) double memory_[7][kLongestColumn];
  std::array<double*, 5> f_{};
  const Kernel& leaf_;
  Index size_;
};

}  // namespace optinfer::kernels
