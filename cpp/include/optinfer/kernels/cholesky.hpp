// Dense Cholesky factorization in place, with the adaptive nugget.
#pragma once

#include <Eigen/Cholesky>
#include <functional>

#include "optinfer/parallel.hpp"

namespace optinfer::kernels {

// Overwrites a lower triangle by its Cholesky factor, and says whether there is one.
using Factorize = std::function<bool(Eigen::Ref<Matrix>)>;

inline bool factorize_by_eigen(Eigen::Ref<Matrix> matrix) {
  return Eigen::LLT<Eigen::Ref<Matrix>>(matrix).info() == Eigen::Success;
}

// The first and last rows show a matrix with one triangle filled, for far less than all would.
inline bool ends_are_symmetric(const Eigen::Ref<const Matrix>& matrix) {
  const double tolerance = 1e-6 * matrix.diagonal().cwiseAbs().maxCoeff();
  const auto agrees = [&](Index i) {
    return (matrix.col(i) - matrix.row(i).transpose()).cwiseAbs().maxCoeff() <= tolerance;
  };
  return agrees(0) && agrees(matrix.rows() - 1);
}

// Factors Θ + diag(noise) + η diag(Θ) into the lower triangle of `matrix`, which holds all of Θ.
// On failure η grows tenfold and Θ is restored from the upper triangle, so no copy is needed.
// Returns the η that worked, or NaN if none up to `max_nugget` did.
inline double cholesky(Eigen::Ref<Matrix> matrix, VectorView noise, double nugget,
                       double max_nugget, const Factorize& factorize = factorize_by_eigen) {
  const Vector diagonal = matrix.diagonal();
  // A measurement without variance is uncorrelated with the rest, and any positive pivot will do.
  const double typical = diagonal.any() ? diagonal.cwiseAbs().mean() : 1.0;
  const Vector scale = (diagonal.array() == 0).select(typical, diagonal);
  for (;;) {
    matrix.diagonal() = diagonal + noise + nugget * scale;
    // Without a nugget, rounding alone can give a repeated point a positive pivot.
    const double least = nugget == 0 ? 8 * kEpsilon : 0;
    if (factorize(matrix) && (matrix.diagonal().array().square() > least * scale.array()).all()) {
      return nugget;
    }
    if (nugget >= max_nugget) return kNaN;
    nugget = std::min(nugget < kEpsilon ? 1e-12 : 10 * nugget, max_nugget);
    matrix.triangularView<Eigen::StrictlyLower>() = matrix.transpose();
  }
}

// The most rows that `substitute` takes.
inline constexpr Index kSubstitution = 32;

// Overwrites b by L⁻¹ b or L⁻ᵀ b for a small L, vectorised across the columns of b.
inline void substitute(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b,
                       bool transpose) {
  constexpr Index kWidth = 32;
  const Index n = lower.rows();
  Eigen::Matrix<double, kWidth, kSubstitution> x = decltype(x)::Zero();
  for (Index start = 0; start < b.cols(); start += kWidth) {
    auto part = b.middleCols(start, std::min(kWidth, b.cols() - start));
    x.topLeftCorner(part.cols(), n) = part.transpose();
    for (Index step = 0; step < n; ++step) {
      const Index i = transpose ? n - 1 - step : step;
      Eigen::Vector<double, kWidth> sum = x.col(i);
      if (transpose) {
        for (Index k = i + 1; k < n; ++k) sum -= lower(k, i) * x.col(k);
      } else {
        for (Index k = 0; k < i; ++k) sum -= lower(i, k) * x.col(k);
      }
      x.col(i) = sum * (1 / lower(i, i));
    }
    part = x.topLeftCorner(part.cols(), n).transpose();
  }
}

// The BLAS and LAPACK routines of a blocked factorization, found at run time: no library is linked.
struct Lapack {
  using Flag = const char*;
  void (*potrf)(Flag, int*, double*, int*, int*);
  void (*syrk)(Flag, Flag, int*, int*, double*, double*, int*, double*, double*, int*);
  void (*gemm)(Flag, Flag, int*, int*, int*, double*, double*, int*, double*, int*, double*,
               double*, int*);
  void (*trsm)(Flag, Flag, Flag, Flag, int*, int*, double*, double*, int*, double*, int*);

  // A large matrix goes one block column at a time, so that the job can be cancelled.
  bool factorize(Eigen::Ref<Matrix> a, const Execution& execution) const {
    int n = static_cast<int>(a.rows()), stride = static_cast<int>(a.outerStride()), info = 0;
    const int block = n <= 5000 ? n : 512;
    double one = 1, minus = -1;
    for (int j = 0; j < n; j += block) {
      if (j > 0 && execution.interrupted && execution.interrupted()) throw Cancelled();
      int width = std::min(block, n - j), below = n - j - width;
      double *done = &a(j, 0), *pivot = &a(j, j);
      if (j > 0) syrk("L", "N", &width, &j, &minus, done, &stride, &one, pivot, &stride);
      potrf("L", &width, pivot, &stride, &info);
      if (info != 0 || below == 0) break;
      gemm("N", "T", &below, &width, &j, &minus, done + width, &stride, done, &stride, &one,
           pivot + width, &stride);
      trsm("R", "L", "T", "N", &below, &width, &one, pivot, &stride, pivot + width, &stride);
    }
    return info == 0;
  }

  // Overwrites b by L⁻¹ b or L⁻ᵀ b. Halving L leaves nearly all the work to `gemm`, which OpenBLAS
  // runs up to five times as fast as `trsm`.
  void solve(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b, bool transpose) const {
    const Index n = lower.rows();
    if (n <= kSubstitution) return substitute(lower, b, transpose);
    // The half that is solved first, and the other. Cuts at multiples of 16 suit vector kernels.
    const int cut = static_cast<int>((n + 31) / 32 * 16), rest = static_cast<int>(n) - cut;
    const int first = transpose ? cut : 0, second = transpose ? 0 : cut;
    int known = transpose ? rest : cut, unknown = transpose ? cut : rest;
    int count = static_cast<int>(b.cols()), stride = static_cast<int>(b.outerStride());
    int lower_stride = static_cast<int>(lower.outerStride());
    double one = 1, minus = -1;
    solve(lower.block(first, first, known, known), b.middleRows(first, known), transpose);
    gemm(transpose ? "T" : "N", "N", &unknown, &count, &known, &minus,
         const_cast<double*>(lower.data()) + cut, &lower_stride, &b(first, 0), &stride, &one,
         &b(second, 0), &stride);
    solve(lower.block(second, second, unknown, unknown), b.middleRows(second, unknown), transpose);
  }
};

}  // namespace optinfer::kernels
