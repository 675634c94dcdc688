// A radial kernel is a function f of s = r² / 2, and a polynomial kernel one of s = x·y.
#pragma once

#include <array>
#include <cmath>

#include "optinfer/kernels/kernel.hpp"
#include "optinfer/kernels/simd.hpp"

namespace optinfer::kernels {

// Matrices are assembled in square tiles, one column of a tile at a time.
inline constexpr Index kTile = 128;
using Column = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kTile, 1>;
// Two measurements of second order need f and four derivatives.
using Derivatives = std::array<Column, 5>;

namespace detail {

// With t = √(2ν) r and ν = p + 1/2, the k-th derivative is (-2ν)^k θ_{p-k}(t) exp(-t) / θ_p(0).
// θ_n are the reverse Bessel polynomials, and θ_{-n}(t) = θ_{n-1}(t) / t^(2n-1).
inline void matern(double nu, const Column& s, int order, Derivatives& f) {
  static constexpr double kBessel[5][5] = {
      {1}, {1, 1}, {3, 3, 1}, {15, 15, 6, 1}, {105, 105, 45, 10, 1}};
  const int p = static_cast<int>(nu);
  Column t = (4 * nu * s).min(800.0 * 800.0), tail(s.size());
  simd_for(s.size(), [t = t.data()](Index i) { t[i] = std::sqrt(t[i]); });
  simd_for(s.size(), [t = t.data(), out = tail.data()](Index i) { out[i] = decay(t[i]); });
  double factor = 1 / kBessel[p][0];
  for (int k = 0; k <= order; ++k, factor *= -2 * nu) {
    const double* c = kBessel[k <= p ? p - k : k - p - 1];
    f[k].resize(s.size());
    simd_for(s.size(), [=, t = t.data(), tail = tail.data(), out = f[k].data()](Index i) {
      out[i] =
          factor * tail[i] * (c[0] + t[i] * (c[1] + t[i] * (c[2] + t[i] * (c[3] + t[i] * c[4]))));
    });
    // These poles are always multiplied by a higher power of the distance, so any cap is exact.
    for (int power = 2 * (k - p) - 1; power > 0; --power) f[k] /= t.max(1e-30);
  }
}

inline void rational_quadratic(double alpha, const Column& s, int order, Derivatives& f) {
  const Column base = 1 + s * (1 / alpha);
  if (alpha == 0.5) {
    f[0] = base.sqrt().inverse();
  } else if (alpha == 1) {
    f[0] = base.inverse();
  } else {
    f[0] = (-alpha * (s * (1 / alpha)).log1p()).exp();
  }
  for (int k = 1; k <= order; ++k) f[k] = -(alpha + k - 1) / alpha * f[k - 1] / base;
}

inline void polynomial(int degree, const Column& base, int order, Derivatives& f) {
  double factor = 1;
  for (int k = 0; k <= order; factor *= degree - k, ++k) {
    f[k].setConstant(base.size(), factor);
    for (int power = degree - k; power > 0; --power) f[k] *= base;
  }
}

}  // namespace detail

// Sets f[k] to the k-th derivative at s, for k up to `order`.
inline void profile(const Kernel& leaf, const Column& s, int order, Derivatives& f) {
  switch (leaf.family) {
    case Family::kGaussian:
      f[0].resize(s.size());
      simd_for(s.size(), [s = s.data(), out = f[0].data()](Index i) { out[i] = decay(s[i]); });
      for (int k = 1; k <= order; ++k) f[k] = -f[k - 1];
      return;
    case Family::kMatern:
      return detail::matern(leaf.shape, s, order, f);
    case Family::kRationalQuadratic:
      return detail::rational_quadratic(leaf.shape, s, order, f);
    case Family::kPolynomial:
      return detail::polynomial(static_cast<int>(leaf.shape), s + leaf.offset, order, f);
    default:
      f[0] = 2 * s;
  }
}

}  // namespace optinfer::kernels
