// A kernel bound to two sets of measurements, ready to give any tile of their Gram matrix.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "optinfer/kernels/leaf.hpp"

namespace optinfer::kernels {

// Between point values, a plan has the shape of its kernel. Under derivatives, a product becomes a
// sum of products by Leibniz's rule. A plan refers to its kernel, which must outlive it.
struct Plan {
  Family family = Family::kSum;
  std::vector<Plan> parts = {};
  std::optional<Leaf> leaf = {};
  Vector left = {}, right = {};  // a constant kernel gives their outer product

  void fill(Span rows, Span columns, Block tile) const {
    if (leaf) return leaf->fill(rows, columns, tile);
    if (family == Family::kConstant) {
      tile.noalias() = left.segment(rows.start, rows.size) *
                       right.segment(columns.start, columns.size).transpose();
      return;
    }
    parts.front().fill(rows, columns, tile);
    Matrix other(rows.size, columns.size);
    for (size_t k = 1; k < parts.size(); ++k) {
      parts[k].fill(rows, columns, other);
      if (family == Family::kSum) {
        tile += other;
      } else {
        tile.array() *= other.array();
      }
    }
  }

  // Reverse-mode differentiation. Given the derivative of some number by each entry of a tile,
  // calls visit(plan, its derivative by the tile of that plan) for each leaf and constant in order.
  void backward(Span rows, Span columns, const Matrix& adjoint,
                const std::function<void(const Plan&, const Matrix&)>& visit) const {
    if (parts.empty()) return visit(*this, adjoint);
    std::vector<Matrix> tiles;
    for (size_t k = 0; k < parts.size() && family == Family::kProduct; ++k) {
      parts[k].fill(rows, columns, tiles.emplace_back(rows.size, columns.size));
    }
    for (size_t k = 0; k < parts.size(); ++k) {
      Matrix scaled = adjoint;
      for (size_t l = 0; l < tiles.size(); ++l) {
        if (l != k) scaled.array() *= tiles[l].array();
      }
      parts[k].backward(rows, columns, scaled, visit);
    }
  }
};

inline Plan make_plan(const Kernel& kernel, const Measurements& left, const Measurements& right);

namespace detail {

using Factors = std::span<const Kernel>;

// Pairs (F, G) such that L(f g) = Σ F(f) G(g), where f is `head` and g the product of `tail`.
inline std::vector<std::pair<Measurements, Measurements>> leibniz(const Measurements& whole,
                                                                  const Kernel& head,
                                                                  Factors tail) {
  const Index n = whole.size(), d = whole.dimension();
  const Measurements identity = Measurements::values_at(whole.points);
  if (whole.order() == 0 || head.family == Family::kConstant) return {{identity, whole}};
  Measurements derivatives = whole;
  derivatives.value.setZero();
  std::vector<std::pair<Measurements, Measurements>> terms{{whole, identity},
                                                           {identity, derivatives}};
  for (Index k = 0; k < whole.diagonal.cols(); ++k) {
    if (!head.reads(k)) continue;
    Measurements along{whole.points, Vector::Zero(n), Matrix::Zero(n, d)}, across = along;
    along.gradient.col(k).setOnes();
    for (Index l = 0; l < d; ++l) {
      if (std::ranges::none_of(tail, [&](const Kernel& part) { return part.reads(l); })) continue;
      if (l == k) {
        across.gradient.col(l) = 2 * whole.diagonal.col(k);
      } else if (whole.mixed.size()) {
        across.gradient.col(l) = 2 * whole.mixed.col(Measurements::pair(k, l));
      }
    }
    if (!across.gradient.isZero(0)) terms.emplace_back(along, across);
  }
  return terms;
}

inline Plan product_plan(Factors factors, const Measurements& left, const Measurements& right) {
  const Kernel& head = factors.front();
  const Factors tail = factors.subspan(1);
  if (tail.empty()) return make_plan(head, left, right);
  Plan sum;
  const auto right_terms = leibniz(right, head, tail);
  for (const auto& [left_head, left_tail] : leibniz(left, head, tail)) {
    for (const auto& [right_head, right_tail] : right_terms) {
      Plan& product = sum.parts.emplace_back(Plan{Family::kProduct});
      product.parts.push_back(make_plan(head, left_head, right_head));
      product.parts.push_back(product_plan(tail, left_tail, right_tail));
    }
  }
  return sum;
}

}  // namespace detail

inline Plan make_plan(const Kernel& kernel, const Measurements& left, const Measurements& right) {
  Plan plan{kernel.family};
  if (kernel.family == Family::kConstant) {
    plan.left = kernel.shape * left.value;
    plan.right = right.value;
  } else if (kernel.parts.empty()) {
    plan.leaf.emplace(kernel, left, right);
  } else if (kernel.family == Family::kSum) {
    for (const Kernel& part : kernel.parts) plan.parts.push_back(make_plan(part, left, right));
  } else if (left.order() + right.order() > 0) {
    return detail::product_plan(kernel.parts, left, right);
  } else {
    const auto x = Measurements::values_at(left.points), y = Measurements::values_at(right.points);
    plan.parts.push_back(make_plan(kernel.parts.front(), left, right));
    for (const Kernel& part : std::span(kernel.parts).subspan(1)) {
      plan.parts.push_back(make_plan(part, x, &left == &right ? x : y));
    }
  }
  return plan;
}

}  // namespace optinfer::kernels
