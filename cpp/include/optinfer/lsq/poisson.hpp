// Fits of counts y ~ Poisson(K x + background), by primal-dual Newton steps on the means. Each step
// is a weighted least-squares problem that starts on the face of the last. The polyhedron must keep
// the means non-negative.
#pragma once

#include "optinfer/lsq/gaussian.hpp"

namespace optinfer::lsq {

class PoissonModel {
 public:
  class Fitter;

  PoissonModel(RowMatrix K, Vector background, Polyhedron space)
      : geometry_(std::move(K), std::move(space)), background_(std::move(background)) {
    if (background_.size() != problem().K.rows()) {
      throw std::invalid_argument("background must have an entry for each row of K");
    }
  }

  const Problem& problem() const { return geometry_.problem(); }

 private:
  GaussianModel geometry_;
  Vector background_;
};

// One thread's work space. Call fit, then slice at most once. Both return kEdge when the counts
// are impossible at every allowed point.
class PoissonModel::Fitter {
  Problem weighted_;

 public:
  using Start = Tableau;

  explicit Fitter(const PoissonModel& model)
      : weighted_(model.problem()),
        solver(weighted_),
        model_(model),
        counts_(weighted_.K.rows()),
        mean_(counts_),
        next_(counts_),
        trial_(counts_),
        ratio_(counts_) {}
  Fitter(const Fitter&) = delete;

  ActiveSet solver;

  std::optional<Start> start_for(const RowMatrixView& Y) {
    if (fit(Y.row(0)) != Outcome::kSolved) return {};
    return solver.tableau;
  }

  Outcome fit(const VectorView& y, const Start* warm = nullptr) {
    counts_ = y;
    mean_ = counts_;
    ratio_ = (counts_ > 0).cast<double>();
    solver.tableau.functional.setZero();
    reweight();
    solver.tableau.rebuild(warm ? *warm : model_.geometry_.feasible());
    return iterate([&] { return solver.fit(); });
  }

  Outcome slice(const VectorView& h, double mu) {
    solver.tableau.set_functional(h);
    // The first step reuses the factors of the fit's last one.
    return iterate([&] { return solver.slice(mu); });
  }

  double deviance() const { return deviance_at(next_); }
  double slope() { return solver.slope(); }
  const Vector& point() { return solver.tableau.point(); }

 private:
  double deviance_at(const Eigen::ArrayXd& mean) const {
    double sum = 0;
    for (Index i = 0; i < mean.size(); ++i) {
      const double y = counts_[i], excess = mean[i] - y;
      // log1p avoids the cancellation of large counts.
      if (y > 0) sum -= y * (excess > -y / 2 ? std::log1p(excess / y) : std::log(mean[i] / y));
      sum += excess;
    }
    return 2 * sum;
  }

  // The means need not belong to any allowed point until the first full step is taken.
  template <class Solve>
  Outcome iterate(Solve&& solve) {
    bool feasible = false;
    for (int iteration = 0, vanishing = 0; iteration < 200; ++iteration) {
      if (const Outcome outcome = solve(); outcome != Outcome::kSolved) return outcome;
      next_.matrix().noalias() = model_.problem().K * point();
      next_ = (next_ + model_.background_.array()).max(0.0);

      double decrement = 0, empty_change = 0, steepest = 0;
      for (Index i = 0; i < counts_.size(); ++i) {
        const double change = next_[i] - mean_[i];
        if (counts_[i] == 0) {
          empty_change += change;
          continue;
        }
        const double share = change / mean_[i];
        decrement += std::max(counts_[i], 1.0) * share * share;
        steepest = std::min(steepest, share);
      }
      // The step just taken squares the error, so this leaves about 1e-12.
      if (decrement < 1e-6 && empty_curvature_ * empty_change * empty_change < 1e-11) {
        return Outcome::kSolved;
      }
      vanishing = steepest == -1 && !feasible ? vanishing + 1 : 0;
      if (vanishing == 25) return Outcome::kEdge;

      double length = steepest < -0.9 ? -0.9 / steepest : 1;
      if (feasible && decrement > 0.1) length = descend(length);
      feasible |= length == 1;
      trial_ = length * (next_ - mean_);
      ratio_ += length * (counts_ / mean_ - ratio_) - ratio_ * trial_ / mean_;
      mean_ += trial_;
      trial_ = counts_ / mean_;
      ratio_ = (counts_ > 0).select(ratio_.max(0.1 * trial_).min(10 * trial_), 0);
      reweight();
      solver.tableau.rebuild();
    }
    return Outcome::kFailed;
  }

  double descend(double length) {
    const double current = deviance_at(mean_);
    for (; length > 1e-6; length /= 2) {
      trial_ = mean_ + length * (next_ - mean_);
      if (deviance_at(trial_) <= current) break;
    }
    return length;
  }

  // Writes the quadratic model of the deviance as rows of a least-squares problem. Empty bins add
  // a linear term only, so they share one row, which has a slight curvature.
  void reweight() {
    const RowMatrix& K = model_.problem().K;
    Vector& data = solver.tableau.data;
    Index used = 0;
    for (Index i = 0; i < counts_.size(); ++i) {
      if (counts_[i] == 0) continue;
      const double weight = std::sqrt(ratio_[i] / mean_[i]);
      weighted_.K.row(used) = weight * K.row(i);
      data[used++] =
          weight * (mean_[i] - model_.background_[i]) - (1 - counts_[i] / mean_[i]) / weight;
    }
    empty_curvature_ = 0;
    if (used < counts_.size()) {
      const double total = (counts_ == 0).select(mean_, 0).sum();
      const double background = (counts_ == 0).select(model_.background_.array(), 0).sum();
      empty_curvature_ = 1e-5 / (1 + total);
      const double weight = std::sqrt(empty_curvature_);
      weighted_.K.row(used).setZero();
      for (Index i = 0; i < counts_.size(); ++i) {
        if (counts_[i] == 0) weighted_.K.row(used) += weight * K.row(i);
      }
      data[used++] = weight * (total - background) - 1 / weight;
    }
    weighted_.used_rows = used;
    weighted_.measure_columns();
  }

  const PoissonModel& model_;
  // ratio_ is the dual estimate of counts / mean. It copes with steps that Newton's would
  // overshoot.
  Eigen::ArrayXd counts_, mean_, next_, trial_, ratio_;
  double empty_curvature_ = 0;
};

}  // namespace optinfer::lsq
