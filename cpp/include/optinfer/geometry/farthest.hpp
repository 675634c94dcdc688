// The search for the farthest point, where an enclosing ball spends most of its time.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "optinfer/types.hpp"

namespace optinfer::geometry {

// The coordinates (p - origin) * scale, in which the points are of about unit size.
struct Frame {
  Vector origin;
  double scale = 1;
};

struct Farthest {
  Index index = 0;
  double square = -1;  // The squared distance; NaN if any point has one.
};

namespace detail {

template <int kDimension>
void squared_distances(const double* points, Index count, Index stride, const Frame& frame,
                       const Vector& center, double* __restrict out) {
  const double scale = frame.scale;
  if constexpr (kDimension == Eigen::Dynamic) {
    for (Index i = 0; i < count; ++i) {
      const Eigen::Map<const Vector> point(points + i * stride, center.size());
      out[i] = ((point - frame.origin) * scale - center).squaredNorm();
    }
  } else {
    // With a fixed stride the compiler vectorises across points.
    const Eigen::Matrix<double, kDimension, 1> origin = frame.origin, fixed = center;
    for (Index i = 0; i < count; ++i) {
      double sum = 0;
      for (int j = 0; j < kDimension; ++j) {
        const double offset = (points[i * kDimension + j] - origin[j]) * scale - fixed[j];
        sum += offset * offset;
      }
      out[i] = sum;
    }
  }
}

}  // namespace detail

// Searches `count` points that lie `stride` doubles apart. `center` is in the frame's coordinates.
inline Farthest farthest(const double* points, Index count, Index stride, const Frame& frame,
                         const Vector& center) {
  constexpr Index kChunk = 256;
  const Index fixed = stride == center.size() ? stride : 0;
  const auto kernel = fixed == 1   ? detail::squared_distances<1>
                      : fixed == 2 ? detail::squared_distances<2>
                      : fixed == 3 ? detail::squared_distances<3>
                      : fixed == 4 ? detail::squared_distances<4>
                                   : detail::squared_distances<Eigen::Dynamic>;
  Farthest best;
  double squares[kChunk];
  for (Index begin = 0; begin < count; begin += kChunk) {
    const Index size = std::min(kChunk, count - begin);
    kernel(points + begin * stride, size, stride, frame, center, squares);
    const Eigen::Map<const Vector> chunk(squares, size);
    if (std::isnan(chunk.sum())) return {begin, kNaN};
    const double largest = chunk.maxCoeff();
    if (largest > best.square) {
      best = {begin + (std::find(squares, squares + size, largest) - squares), largest};
    }
  }
  return best;
}

// The few points on which a ball is solved exactly, in the coordinates of a frame.
class WorkingSet {
 public:
  explicit WorkingSet(Index dimension) : identity_{Vector::Zero(dimension)} {}

  Index dimension() const { return identity_.origin.size(); }
  Index size() const { return static_cast<Index>(sources_.size()); }
  Index source(Index i) const { return sources_[i]; }
  const double* point(Index i) const { return coordinates_.data() + i * dimension(); }

  void add(Index source, const double* point, const Frame& frame) {
    sources_.push_back(source);
    for (Index j = 0; j < dimension(); ++j) {
      coordinates_.push_back((point[j] - frame.origin[j]) * frame.scale);
    }
  }

  double squared_distance(Index i, const Vector& center) const {
    return (Eigen::Map<const Vector>(point(i), dimension()) - center).squaredNorm();
  }

  Farthest farthest_from(const Vector& center) const {
    return farthest(point(0), size(), dimension(), identity_, center);
  }

 private:
  Frame identity_;
  std::vector<Index> sources_;
  std::vector<double> coordinates_;
};

}  // namespace optinfer::geometry
