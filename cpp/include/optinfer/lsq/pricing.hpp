// The choice of a column: to set free, or to take the place of a basic variable.
#pragma once

#include "optinfer/lsq/step.hpp"

namespace optinfer::lsq {

class Pricing {
 public:
  Pricing(Tableau& tableau, SolveState& state)
      : t(tableau), state_(state), score_(tableau.links.cols()) {}

  // The held column whose freedom would lower the objective most, and by more than `least`; or -1.
  Index choose_entering(double least) {
    Factor& factor = t.factor;
    // The updated sums are good enough to pick a clear winner, but not to declare the optimum.
    if (factor.correlated) {
      const Index column = best_column(1e-11 * state_.scale, least);
      if (column >= 0 && factor.squares[column] > 1e-10 * std::pow(t.magnitude[column], 2)) {
        return column;
      }
    }
    const double square = factor.lower_residual().squaredNorm();
    if (square < 1e-24) return -1;
    factor.correlate();
    return best_column(1e-14 * std::sqrt(square), least);
  }

  // The position of the free column with the strongest link to basic variable b; or -1.
  Index strongest_free(Index b) const {
    Index best = -1;
    double strongest = 0;
    for (Index i = 0; i < t.factor.rank(); ++i) {
      const double candidate = strength(b, t.factor.free_column(i));
      if (candidate > strongest) strongest = candidate, best = i;
    }
    return best;
  }

  // The strongest held column that can push basic variable b in `direction`; or -1.
  Index strongest_held(Index b, double direction) {
    score_.setZero();
    for (Index j = 0; j < t.size(); ++j) {
      if ((direction * t.links(b, j) > 0 ? t.rise[j] : t.fall[j]) != 0) score_[j] = strength(b, j);
    }
    Index best;
    if (!(score_.maxCoeff(&best) > 0)) return -1;
    return state_.cycling ? pick_at_random() : best;
  }

 private:
  double strength(Index b, Index column) const {
    return std::abs(t.links(b, column)) / (t.magnitude[column] + 1e-150);
  }

  Index best_column(double noise, double least) {
    Strip best = zero_strip();
    for (Index j = 0; j < score_.size(); j += kStrip) {
      const Strip product = strip(&t.factor.products[j]);
      const Strip pull = (product * strip(&t.rise[j])).max(product * strip(&t.fall[j]));
      const Strip clear = (pull - noise * strip(&t.magnitude[j])).max(0.0);
      const Strip score = clear.square() / (strip(&t.factor.squares[j]).abs() + 1e-300);
      strip(&score_[j]) = score;
      best = best.max(score);
    }
    const double top = best.maxCoeff();
    if (!(top > least)) return -1;
    if (state_.cycling) return pick_at_random();
    return std::find(score_.data(), score_.data() + score_.size(), top) - score_.data();
  }

  Index pick_at_random() {
    for (double& score : score_) score = score > 0 ? state_.random.uniform() : 0;
    Index best;
    score_.maxCoeff(&best);
    return best;
  }

  Tableau& t;
  SolveState& state_;
  Eigen::ArrayXd score_;
};

}  // namespace optinfer::lsq
