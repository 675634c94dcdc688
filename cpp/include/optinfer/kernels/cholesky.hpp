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
};

}  // namespace optinfer::kernels
