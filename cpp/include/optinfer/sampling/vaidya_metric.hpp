// The metric of the Vaidya walk, which takes nearly all of its time.
#pragma once

#include <Eigen/Cholesky>

#include "optinfer/types.hpp"

namespace optinfer::sampling {

// For n half-spaces in d dimensions, with slacks s and leverage scores σ, the metric is
// V = Σ (σ_i + d/n) a_i a_iᵀ / s_i². This holds the scratch space to factor it in one precision.
template <class Scalar>
class VaidyaMetric {
 public:
  using Rows = Eigen::MatrixX<Scalar>;

  // Sets the lower triangle of `factor` to the Cholesky factor of V. False if a pivot keeps less
  // than the share `least_pivot` of its diagonal entry, and so has lost that many digits.
  bool factorize(const Rows& rows, const Vector& slacks, Scalar least_pivot, Matrix& factor) {
    weights_ = slacks.cwiseInverse().template cast<Scalar>();
    if (!factor_weighted_gram(rows, least_pivot)) return false;
    gram_.template triangularView<Eigen::Lower>()
        .transpose()
        .template solveInPlace<Eigen::OnTheRight>(scaled_);
    leverage_.setConstant(rows.rows(), static_cast<Scalar>(rows.cols()) / rows.rows());
    for (Index j = 0; j < rows.cols(); ++j) leverage_ += scaled_.col(j).cwiseAbs2();
    weights_.array() *= leverage_.array().sqrt();
    if (!factor_weighted_gram(rows, least_pivot)) return false;
    factor = gram_.template cast<double>();
    return true;
  }

 private:
  bool factor_weighted_gram(const Rows& rows, Scalar least_pivot) {
    scaled_ = weights_.asDiagonal() * rows;
    gram_.setZero(rows.cols(), rows.cols());
    gram_.template selfadjointView<Eigen::Lower>().rankUpdate(scaled_.transpose());
    diagonal_ = gram_.diagonal();
    return Eigen::LLT<Eigen::Ref<Rows>>(gram_).info() == Eigen::Success &&
           (gram_.diagonal().array().square() > least_pivot * diagonal_.array()).all();
  }

  Eigen::VectorX<Scalar> weights_, leverage_, diagonal_;
  Rows scaled_, gram_;
};

}  // namespace optinfer::sampling
