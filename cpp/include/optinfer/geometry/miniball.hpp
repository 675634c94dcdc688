// The smallest ball that encloses a set of points.
//
// The points are cut into blocks. The ball is solved exactly on a working set, to which each round
// adds the farthest outside point of every block. A block is read again only if the centre has
// moved enough for one of its points to have left the ball.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "optinfer/geometry/active_set.hpp"
#include "optinfer/geometry/welzl.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::geometry {

enum class BallMethod { automatic, welzl, active_set };

struct Ball {
  Vector center;
  double radius = 0;
  // At most d + 1 rows on the boundary, in increasing order, whose weighted mean is the centre.
  std::vector<Index> support;
  Vector weights;
};

// Up to here Welzl's recursion is about as fast as the active set.
inline constexpr Index kWelzlDimension = 2;

namespace detail {

class Blocks {
 public:
  Blocks(const RowMatrixView& points, const Execution& execution)
      : points_(points), execution_(execution) {
    const double ratio = static_cast<double>(points.rows()) / static_cast<double>(points.cols());
    length_ = std::max<Index>(2, static_cast<Index>(2 * std::sqrt(ratio)));
    found.resize((points.rows() + length_ - 1) / length_);
    reach_.resize(found.size());
  }

  // Reads the blocks that may reach `radius` from a centre that moved by `shift`. Returns the
  // largest squared distance in them.
  double scan(const Frame& frame, const Vector& center, double shift = 0, double radius = 0) {
    due.clear();
    for (Index b = 0; b < static_cast<Index>(found.size()); ++b) {
      reach_[b] += shift;
      if (!(reach_[b] < radius * (1 - 1e-9))) due.push_back(b);
    }
    const Index grain = kEntriesPerThread / (length_ * points_.cols());
    parallel_for(static_cast<Index>(due.size()), grain, execution_, [&](Index i, Worker&) {
      const Index b = due[i], begin = b * length_;
      found[b] = farthest(points_.row(begin).data(), std::min(length_, points_.rows() - begin),
                          points_.outerStride(), frame, center);
      found[b].index += begin;
      reach_[b] = std::sqrt(found[b].square);
    });
    double largest = 0;
    for (const Index b : due) {
      if (std::isnan(found[b].square)) return kNaN;
      largest = std::max(largest, found[b].square);
    }
    return largest;
  }

  void rescale(double factor) {
    for (double& reach : reach_) reach *= factor;
  }

  std::vector<Farthest> found;
  std::vector<Index> due;  // The blocks that the last scan read.

 private:
  static constexpr Index kEntriesPerThread = 300'000;

  const RowMatrixView& points_;
  const Execution& execution_;
  Index length_;
  std::vector<double> reach_;
};

inline double inverse_power_of_two(double length) {
  return length > 0 ? std::ldexp(1.0, std::clamp(-std::ilogb(length) - 1, -1022, 1022)) : 1.0;
}

// Returns a frame in which the points lie in the unit ball, and leaves every block scanned.
inline Frame fit_frame(const RowMatrixView& points, Blocks& blocks) {
  const Index samples = std::min<Index>(points.rows(), 64);
  const Vector zero = Vector::Zero(points.cols());
  Frame frame{zero};
  for (Index i = 0; i < samples; ++i) {
    frame.origin += (points.row(i * points.rows() / samples) - points.row(0)).transpose() /
                    static_cast<double>(samples);
  }
  frame.origin += points.row(0).transpose();
  double square = blocks.scan(frame, zero);
  if (!(square > 1e-200 && square < 1e200)) {
    if (!points.allFinite()) throw std::invalid_argument("points must be finite");
    const double extent = (points.rowwise() - frame.origin.transpose()).cwiseAbs().maxCoeff();
    frame.scale = inverse_power_of_two(extent);
    square = blocks.scan(frame, zero);
    if (!std::isfinite(square)) throw std::invalid_argument("points span more than a double holds");
  }
  const double factor = inverse_power_of_two(std::sqrt(square));
  if (std::isfinite(frame.scale * factor)) {
    frame.scale *= factor;
    blocks.rescale(factor);
  }
  return frame;
}

}  // namespace detail

// A row of `points` is one point. The result does not depend on the number of workers.
inline Ball miniball(const RowMatrixView& points, BallMethod method = BallMethod::automatic,
                     const Execution& execution = {}) {
  if (points.size() == 0) throw std::invalid_argument("points is empty");
  const Index d = points.cols(), capacity = std::min(points.rows(), d + 1);
  const bool recursive =
      method == BallMethod::automatic ? d <= kWelzlDimension : method == BallMethod::welzl;
  detail::Blocks blocks(points, execution);
  const Frame frame = detail::fit_frame(points, blocks);

  const double tolerance = 16 * kEpsilon;
  WorkingSet working(d);
  Circumsphere sphere(d, capacity);
  Welzl welzl(working, sphere, tolerance);
  ActiveSet dual(working, sphere, capacity, tolerance);
  std::atomic<bool> stop = false;
  Worker worker(0, stop, execution);

  Vector center = Vector::Zero(d);
  double square = 0;
  for (double limit = -1;;) {
    const Index before = working.size();
    for (const Index b : blocks.due) {
      const Farthest& point = blocks.found[b];
      if (point.square > limit) working.add(point.index, points.row(point.index).data(), frame);
    }
    if (working.size() == before) break;
    // After Welzl's recursion the active set gives the weights, and mends what rounding left.
    if (recursive) {
      dual.start_from(welzl.solve());
    } else if (before == 0) {
      dual.start_from({0});
    }
    dual.solve(worker);
    const double shift = (dual.center() - center).norm();
    center = dual.center();
    square = blocks.scan(frame, center, shift, std::sqrt(dual.square()));
    limit = dual.square() + 2 * dual.tolerance();
  }

  Ball ball;
  ball.center = frame.origin + center / frame.scale;
  // Far from zero the centre is rounded coarsely, and the radius must hold for the rounded one.
  const Vector rounded = (ball.center - frame.origin) * frame.scale;
  const double rounding = (rounded - center).norm();
  ball.radius =
      rounding > 1e-14
          ? std::sqrt(blocks.scan(frame, rounded, rounding, std::sqrt(dual.square()) - rounding))
          : std::sqrt(square) + rounding;
  ball.radius /= frame.scale;

  std::vector<Index> order(sphere.size());
  std::iota(order.begin(), order.end(), 0);
  const auto row = [&](Index j) { return working.source(sphere.members()[j]); };
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return row(a) < row(b); });
  for (const Index j : order) ball.support.push_back(row(j));
  ball.weights = dual.weights()(order) / dual.weights().sum();
  return ball;
}

}  // namespace optinfer::geometry
