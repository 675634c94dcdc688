// The smallest sphere through a set of affinely independent points that changes one at a time.
#pragma once

#include <Eigen/Jacobi>
#include <vector>

#include "optinfer/types.hpp"

namespace optinfer::geometry {

// Each point p is lifted to a = (p, 1), so that no point has to serve as the origin, and A = Q R
// is kept up to date. The centre is A w, where sum(w) = 1 and A'A w - |p|^2 / 2 is constant.
// The points should be of about unit size.
class Circumsphere {
 public:
  Circumsphere(Index dimension, Index capacity)
      : q_(dimension + 1, capacity),
        r_(capacity, capacity),
        solved_(capacity, 2),
        lifted_(dimension + 1),
        center_(dimension + 1),
        along_(capacity),
        scratch_(capacity) {}

  Index size() const { return static_cast<Index>(members_.size()); }
  const std::vector<Index>& members() const { return members_; }
  void clear() { members_.clear(); }
  void pop() { members_.pop_back(); }

  // Adds a point, or returns false if it lies in the affine hull of the members.
  bool push(Index id, const double* point) {
    const Index k = size(), d = q_.rows() - 1;
    lifted_ << Eigen::Map<const Vector>(point, d), 1.0;
    const double half_square = lifted_.head(d).squaredNorm() / 2;
    along_.head(k).setZero();
    // Gram-Schmidt is accurate if it is done twice.
    for (int pass = 0; pass < 2; ++pass) {
      for (Index j = 0; j < k; ++j) scratch_[j] = q_.col(j).dot(lifted_);
      for (Index j = 0; j < k; ++j) lifted_ -= scratch_[j] * q_.col(j);
      along_.head(k) += scratch_.head(k);
    }
    const double height = lifted_.norm();
    if (k == q_.cols() || height < kFlat) return false;
    q_.col(k) = lifted_ / height;
    r_.col(k).head(k) = along_.head(k);
    r_(k, k) = height;
    solved_(k, 0) = (half_square - along_.head(k).dot(solved_.col(0).head(k))) / height;
    solved_(k, 1) = (1 - along_.head(k).dot(solved_.col(1).head(k))) / height;
    members_.push_back(id);
    return true;
  }

  void remove(Index position) {
    const Index k = size() - 1;
    for (Index j = position; j < k; ++j) r_.col(j).head(j + 2) = r_.col(j + 1).head(j + 2);
    for (Index j = position; j < k; ++j) {
      Eigen::JacobiRotation<double> rotation;
      rotation.makeGivens(r_(j, j), r_(j + 1, j));
      r_.middleCols(j, k - j).applyOnTheLeft(j, j + 1, rotation.adjoint());
      solved_.applyOnTheLeft(j, j + 1, rotation.adjoint());
      q_.applyOnTheRight(j, j + 1, rotation);
    }
    members_.erase(members_.begin() + position);
  }

  // The affine coordinates of the point that `push` has just refused.
  void refused_coordinates(Vector& out) const {
    out.head(size()) = along_.head(size());
    back_substitute(out);
  }

  // The affine coordinates of the centre.
  void weights(Vector& out) const {
    center_in_frame(out);
    back_substitute(out);
  }

  auto center() {
    center_in_frame(scratch_);
    center_.setZero();
    for (Index j = 0; j < size(); ++j) center_ += scratch_[j] * q_.col(j);
    return center_.head(q_.rows() - 1);
  }

 private:
  static constexpr double kFlat = 1e-13;

  void center_in_frame(Vector& out) const {
    const auto u = solved_.col(0).head(size()), v = solved_.col(1).head(size());
    out.head(size()) = u + (1 - v.dot(u)) / v.squaredNorm() * v;
  }

  void back_substitute(Vector& x) const {
    for (Index j = size() - 1; j >= 0; --j) {
      x[j] /= r_(j, j);
      x.head(j) -= x[j] * r_.col(j).head(j);
    }
  }

  std::vector<Index> members_;
  Matrix q_, r_;
  Eigen::Matrix<double, Eigen::Dynamic, 2> solved_;  // R^-T (|p|^2 / 2) and R^-T 1
  Vector lifted_, center_, along_, scratch_;
};

}  // namespace optinfer::geometry
