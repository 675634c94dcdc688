// An active-set method on the dual of the enclosing ball: the measure of largest variance. A pivot
// costs O(d^2) beside the search for it, so it stays fast in high dimension.
#pragma once

#include <vector>

#include "optinfer/geometry/circumsphere.hpp"
#include "optinfer/geometry/farthest.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::geometry {

class ActiveSet {
 public:
  ActiveSet(const WorkingSet& points, Circumsphere& support, Index capacity, double tolerance)
      : points_(points),
        support_(support),
        tolerance_(tolerance),
        weights_(capacity + 1),
        target_(capacity + 1) {}

  const Vector& center() const { return center_; }
  double square() const { return square_; }
  double tolerance() const { return tolerance_; }
  auto weights() const { return weights_.head(support_.size()); }

  void start_from(const std::vector<Index>& guess) {
    support_.clear();
    for (const Index point : guess) support_.push(point, points_.point(point));
    weights_.setConstant(1.0 / static_cast<double>(support_.size()));
    settle();
  }

  // Pivots until no squared distance exceeds the squared radius by more than the tolerance.
  void solve(Worker& worker) {
    double record = square_;
    for (Index idle = 0, pivots = 1;; ++pivots) {
      const Farthest pivot = points_.farthest_from(center_);
      if (pivot.square <= square_ + tolerance_) return;
      enter(pivot.index);
      settle();
      idle = square_ > record + tolerance_ ? 0 : idle + 1;
      if (idle == 0) record = square_;
      // Rounding could make it cycle; a tolerance that then grows ends every run.
      if (idle > 50 * (support_.size() + 2)) {
        tolerance_ *= 4;
        idle = 0;
      }
      if (pivots % 16 == 0) worker.checkpoint();
    }
  }

 private:
  // A point in the affine hull of the support takes over weight, leaving the mean where it is,
  // until a member has none left.
  void enter(Index point) {
    double weight = 0;
    while (!support_.push(point, points_.point(point))) {
      support_.refused_coordinates(target_);
      weight += shift_weight(kInfinity);
    }
    weights_[support_.size() - 1] = weight;
  }

  // Moves the weights to those of the circumcentre, dropping members whose weight runs out.
  void settle() {
    for (;;) {
      const Index k = support_.size();
      support_.weights(target_);
      if (target_.head(k).minCoeff() > 0) break;
      target_.head(k) = weights_.head(k) - target_.head(k);
      shift_weight(2);
    }
    weights_.swap(target_);
    center_ = support_.center();
    square_ = 0;
    for (const Index member : support_.members()) {
      square_ = std::max(square_, points_.squared_distance(member, center_));
    }
  }

  // Subtracts the multiple of `target_` that empties one weight, and removes that member.
  double shift_weight(double length) {
    const Index k = support_.size();
    Index leaving = -1;
    for (Index j = 0; j < k; ++j) {
      if (target_[j] > 0 && weights_[j] < length * target_[j]) {
        length = weights_[j] / target_[j];
        leaving = j;
      }
    }
    if (leaving < 0) {
      length = 0;
      weights_.head(k).minCoeff(&leaving);
    }
    weights_.head(k) = (weights_.head(k) - length * target_.head(k)).cwiseMax(0.0);
    std::copy(weights_.data() + leaving + 1, weights_.data() + k, weights_.data() + leaving);
    support_.remove(leaving);
    return length;
  }

  const WorkingSet& points_;
  Circumsphere& support_;
  double tolerance_;
  Vector weights_, target_, center_;
  double square_ = 0;
};

}  // namespace optinfer::geometry
