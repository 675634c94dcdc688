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
    if (factorize(matrix) && matrix.diagonal().allFinite()) return nugget;
    if (nugget >= max_nugget) return kNaN;
    nugget = std::min(std::max(10 * nugget, 1e-15), max_nugget);
    matrix.triangularView<Eigen::StrictlyLower>() = matrix.transpose();
  }
}

}  // namespace optinfer::kernels
