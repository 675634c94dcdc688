// The geometry of the sparse factor: nearest earlier points, and the maximin order.
#pragma once

#include <numeric>
#include <queue>
#include <utility>
#include <vector>

#include "optinfer/parallel.hpp"

namespace optinfer::kernels {

// A k-d tree whose searches can be limited to the first points.
class KdTree {
 public:
  using Hit = std::pair<double, Index>;  // squared distance, point

  explicit KdTree(const RowMatrix& points) : order_(points.rows()) {
    std::iota(order_.begin(), order_.end(), 0);
    split(points, 0, points.rows());
    points_ = points(order_, Eigen::placeholders::all);
  }

  // Calls visit(hit) for each point of index below `limit` within squared distance `reach`, which
  // the visitor may shrink, and for some beyond it.
  template <class Visit>
  void search(const double* query, Index limit, const double& reach, Visit&& visit,
              Index at = 0) const {
    const Node& node = nodes_[at];
    if (node.first >= limit) return;
    if (node.right == 0) {
      for (Index i = node.begin; i < node.end && order_[i] < limit; ++i) {
        double square = 0;
        for (Index k = 0; k < points_.cols(); ++k) {
          square += (points_(i, k) - query[k]) * (points_(i, k) - query[k]);
        }
        visit(Hit{square, order_[i]});
      }
      return;
    }
    const double gap = query[node.axis] - node.cut;
    search(query, limit, reach, visit, gap < 0 ? at + 1 : node.right);
    if (gap * gap < reach) search(query, limit, reach, visit, gap < 0 ? node.right : at + 1);
  }

  // Up to `count` points of index below `limit`: the nearest, with the farthest of them last.
  std::vector<Hit> nearest(const double* query, Index count, Index limit) const {
    std::vector<Hit> hits(2 * count);
    Index size = 0;
    double reach = kInfinity;
    search(query, limit, reach, [&](Hit hit) {
      hits[size] = hit;
      size += hit.first < reach;
      if (size < 2 * count) return;
      select(hits.data(), size, count - 1);
      size = count;
      reach = hits[count - 1].first;
    });
    select(hits.data(), size, std::min(size, count) - 1);
    hits.resize(std::min(size, count));
    return hits;
  }

 private:
  struct Node {
    Index begin, end, first;  // its range of order_, and the least index there
    Index right = 0;          // the left child follows its parent; 0 marks a leaf
    Index axis = 0;
    double cut = 0;
  };

  // std::nth_element without its unpredictable branches, which took most of a search's time.
  static void select(Hit* hits, Index size, Index nth) {
    for (Index begin = 0, end = size; end - begin > 1;) {
      std::swap(hits[nth], hits[end - 1]);
      const auto [square, point] = hits[end - 1];
      Index cut = begin;
      for (Index i = begin; i < end - 1; ++i) {
        const Hit hit = std::exchange(hits[i], hits[cut]);
        hits[cut] = hit;
        cut += (hit.first < square) | ((hit.first == square) & (hit.second < point));
      }
      std::swap(hits[cut], hits[end - 1]);
      if (cut == nth) return;
      begin = cut < nth ? cut + 1 : begin;
      end = cut < nth ? end : cut;
    }
  }

  void split(const RowMatrix& points, Index begin, Index end) {
    const auto from = order_.begin() + begin, to = order_.begin() + end;
    const size_t at = nodes_.size();
    nodes_.push_back({begin, end, *std::min_element(from, to)});
    if (end - begin <= 24) return std::sort(from, to);
    Index axis = 0;
    double widest = -1;
    const auto by = [&](Index k) { return [&, k](Index i) { return points(i, k); }; };
    for (Index k = 0; k < points.cols(); ++k) {
      const auto [low, high] = std::ranges::minmax_element(from, to, {}, by(k));
      if (const double width = points(*high, k) - points(*low, k); width > widest) {
        widest = width;
        axis = k;
      }
    }
    const Index middle = (begin + end) / 2;
    std::ranges::nth_element(from, order_.begin() + middle, to, {}, by(axis));
    nodes_[at].axis = axis;
    nodes_[at].cut = points(order_[middle], axis);
    split(points, begin, middle);
    nodes_[at].right = std::ssize(nodes_);
    split(points, middle, end);
  }

  std::vector<Index> order_;
  std::vector<Node> nodes_;
  RowMatrix points_;  // in the order of the tree
};

// Orders points from coarse to fine: each is the farthest from those before it. The first
// `n_leading` points all come before the others. It stops after `most` points.
inline std::vector<Index> maximin_order(const RowMatrix& points, Index n_leading = 0,
                                        Index most = std::numeric_limits<Index>::max()) {
  const Index n = points.rows();
  const KdTree tree(points);
  std::vector<double> gaps(n, kInfinity);
  std::vector<Index> order;
  for (const Index end : {n_leading, n}) {
    // Gaps only shrink, so an outdated entry is mended when it reaches the top.
    std::priority_queue<KdTree::Hit> heap;
    for (Index i = std::ssize(order); i < end; ++i) heap.emplace(gaps[i], i);
    while (!heap.empty()) {
      const auto [gap, i] = heap.top();
      heap.pop();
      if (gap > gaps[i]) {
        heap.emplace(gaps[i], i);
        continue;
      }
      order.push_back(i);
      if (std::ssize(order) == most) return order;
      tree.search(&points(i, 0), end, gap, [&](KdTree::Hit hit) {
        gaps[hit.second] = std::min(gaps[hit.second], hit.first);
      });
    }
    for (Index i = end; i < n && end > 0; ++i)
      gaps[i] = tree.nearest(&points(i, 0), 1, end)[0].first;
  }
  return order;
}

}  // namespace optinfer::kernels
