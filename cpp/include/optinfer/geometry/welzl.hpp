// Welzl's algorithm with move-to-front and pivoting (Gaertner 1999). Its cost grows exponentially
// with the dimension.
#pragma once

#include <algorithm>
#include <vector>

#include "optinfer/geometry/circumsphere.hpp"
#include "optinfer/geometry/farthest.hpp"

namespace optinfer::geometry {

class Welzl {
 public:
  Welzl(const WorkingSet& points, Circumsphere& boundary, double tolerance)
      : points_(points), boundary_(boundary), tolerance_(tolerance), center_(points.dimension()) {
    center_.setZero();
  }

  // Returns the support of the ball. It goes on from the last call, as the set only grows.
  // Rounding can stop it early on degenerate points, so the caller checks the result.
  const std::vector<Index>& solve() {
    boundary_.clear();
    for (double before = -2; square_ > before;) {
      const Farthest pivot = points_.farthest_from(center_);
      if (pivot.square <= square_ + tolerance_) break;
      before = square_;
      queue_ = support_;
      through(pivot.index, static_cast<Index>(queue_.size()));
    }
    return support_;
  }

 private:
  // Finds the ball of the first `count` queued points with `point` added to the boundary.
  bool through(Index point, Index count) {
    if (!boundary_.push(point, points_.point(point))) return false;
    center_ = boundary_.center();
    square_ = points_.squared_distance(point, center_);
    support_ = boundary_.members();
    for (Index i = 0; i < count && boundary_.size() <= points_.dimension(); ++i) {
      const Index next = queue_[i];
      if (points_.squared_distance(next, center_) > square_ + tolerance_ && through(next, i)) {
        std::rotate(queue_.begin(), queue_.begin() + i, queue_.begin() + i + 1);
      }
    }
    boundary_.pop();
    return true;
  }

  const WorkingSet& points_;
  Circumsphere& boundary_;
  double tolerance_;
  Vector center_;
  double square_ = -1;
  std::vector<Index> support_, queue_;
};

}  // namespace optinfer::geometry
