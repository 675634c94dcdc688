// The Vaidya walk on a polytope (Chen, Dwivedi, Wainwright and Yu, 2018).
#pragma once

#include <Eigen/Cholesky>
#include <stdexcept>

#include "optinfer/sampling/chains.hpp"
#include "optinfer/sampling/frame.hpp"

namespace optinfer::sampling {

// For n half-spaces in d dimensions, with slacks s and leverage scores σ, the metric at x is
// V = Σ (σ_i + d/n) a_i a_iᵀ / s_i², and the proposal is normal with covariance r² V⁻¹ / √(nd).
class VaidyaWalk {
 public:
  struct Problem {
    Problem(RowMatrixView A, VectorView b, Frame frame_, double radius, bool lazy_)
        : frame(std::move(frame_)),
          rows(A * frame.axes),
          limits(b - A * frame.center),
          scale(radius / std::pow(static_cast<double>(A.size()), 0.25)),
          lazy(lazy_) {}

    double flops_per_step() const { return 1e3 + 3.0 * rows.size() * rows.cols(); }

    Frame frame;
    Matrix rows;
    Vector limits;
    double scale;
    bool lazy;  // hold still half of the time, as the proof of the mixing time assumes
  };

  VaidyaWalk(const Problem& problem, VectorView start) : problem_(problem) {
    here_.z = start;
    if (!measure(here_)) throw std::invalid_argument("a start is not strictly inside the polytope");
    locate();
  }

  Move step(Random& random) {
    if (problem_.lazy && random.bits() >> 63) return Move::kHeld;
    move_.resize(here_.z.size());
    for (double& entry : move_) entry = random.normal();
    const double forward = move_.squaredNorm();
    here_.factor.triangularView<Eigen::Lower>().transpose().solveInPlace(move_);
    there_.z = here_.z + problem_.scale * move_;
    if (!measure(there_)) return Move::kRejected;

    double backward = 0;
    for (Index j = 0, d = move_.size(); j < d; ++j) {
      const double entry = there_.factor.col(j).tail(d - j).dot(move_.tail(d - j));
      backward += entry * entry;
    }
    const double log_ratio = there_.half_log_det - here_.half_log_det + (forward - backward) / 2;
    if (!(std::log(random.uniform()) < log_ratio)) return Move::kRejected;
    std::swap(here_, there_);
    locate();
    return Move::kAccepted;
  }

  const Vector& point() const { return point_; }

 private:
  struct State {
    Vector z;
    Matrix factor;  // the lower Cholesky factor of V
    double half_log_det = 0;
  };

  void locate() {
    point_ = problem_.frame.center;
    point_.noalias() += problem_.frame.axes * here_.z;
  }

  // Fills in the metric. False if the state is outside, or within rounding of a face.
  bool measure(State& state) {
    const Matrix& rows = problem_.rows;
    weights_ = problem_.limits;
    weights_.noalias() -= rows * state.z;
    if (!(weights_.minCoeff() > 0)) return false;
    weights_ = weights_.cwiseInverse();
    if (!factor_weighted_gram(state.factor)) return false;

    state.factor.triangularView<Eigen::Lower>().transpose().solveInPlace<Eigen::OnTheRight>(
        scaled_);
    leverage_.setConstant(rows.rows(), static_cast<double>(rows.cols()) / rows.rows());
    for (Index j = 0; j < rows.cols(); ++j) leverage_ += scaled_.col(j).cwiseAbs2();
    weights_.array() *= leverage_.array().sqrt();
    if (!factor_weighted_gram(state.factor)) return false;
    state.half_log_det = state.factor.diagonal().array().log().sum();
    return std::isfinite(state.half_log_det);
  }

  bool factor_weighted_gram(Matrix& factor) {
    scaled_ = weights_.asDiagonal() * problem_.rows;
    factor.setZero(scaled_.cols(), scaled_.cols());
    factor.selfadjointView<Eigen::Lower>().rankUpdate(scaled_.transpose());
    return Eigen::LLT<Eigen::Ref<Matrix>>(factor).info() == Eigen::Success;
  }

  const Problem& problem_;
  State here_, there_;
  Vector point_, move_, weights_, leverage_;
  Matrix scaled_;
};

}  // namespace optinfer::sampling
