// One move on a face: the free columns answer the driver, until the first bound is met.
#pragma once

#include "optinfer/lsq/tableau.hpp"
#include "optinfer/random.hpp"

namespace optinfer::lsq {

// What the parts of the active-set method share during one solve.
struct SolveState {
  Index driver = -1;  // the held column that is being moved, if any
  double scale = 1;   // of the data and the point, in units of noise
  // At a degenerate vertex fixed rules can cycle for ever; random ones leave it.
  bool cycling = false;
  Random random{0};
};

// The driver moves by `drive`. The Stepper holds the moves of the other variables.
struct Move {
  double drive = 0;
  bool ray = false;  // a ray has no end, and leaves the explained residual as it is
  double length = 1;
  Index blocker = -1;  // a free position, or rank + a basic row
  double size = 0;     // how far the parameters move, in units of noise
};

class Stepper {
 public:
  Stepper(Tableau& tableau, SolveState& state)
      : t(tableau),
        state_(state),
        step_(Vector::Zero(tableau.factor.matrix.rows() + 4)),
        basic_step_(tableau.n_basic()),
        basic_terms_(tableau.n_basic()),
        gathered_(Matrix::Zero(step_.size(), 4)) {}

  // Lets the free columns answer the driver's move, and finds the first bound on the way.
  Move direct(double drive, bool ray) {
    const Index rank = t.factor.rank();
    double* const step = step_.data();
    for (Index i = 0; i < rank; ++i) step[i] = ray ? 0 : t.factor.residual[i];
    if (drive != 0) {
      for (Index i = 0; i < rank; ++i) step[i] -= drive * t.factor.matrix(i, state_.driver);
    }
    t.factor.solve(step);

    Move move{.drive = drive, .ray = ray, .length = ray ? kInfinity : 1};
    if (drive != 0) move.size = std::abs(drive) * t.magnitude[state_.driver];
    block_by_free(move);
    block_by_basics(move);
    return move;
  }

  // Returns whether the point moved by more than rounding.
  bool advance(const Move& move) {
    const double length = move.length;
    if (length == 0) return false;
    const Index rank = t.factor.rank();
    for (Index i = 0; i < rank; ++i) t.columns[t.factor.free_column(i)].value += length * step_[i];
    for (Index b = 0; b < t.n_basic(); ++b) {
      t.basics[b].value += length * basic_step_[b];
      t.basics[b].travel = std::max(t.basics[b].travel, length * basic_terms_[b]);
    }
    if (!move.ray) t.factor.residual.head(rank) *= 1 - length;
    if (move.drive == 0) return length * move.size > 1e-11;
    t.columns[state_.driver].value += length * move.drive;
    t.factor.correlated = false;
    t.factor.lower_residual() -= length * move.drive * t.factor.lower_part(state_.driver);
    return length * move.size > 1e-11 || move.size == 0;
  }

  // Whether the variable that blocks the move was rising.
  bool blocker_rises(const Move& move) const {
    const Index rank = t.factor.rank();
    return (move.blocker < rank ? step_[move.blocker] : basic_step_[move.blocker - rank]) > 0;
  }

  bool is_null(const Move& move) {
    Factor& factor = t.factor;
    double change = move.ray ? 0 : factor.residual.head(factor.rank()).norm();
    if (move.drive != 0) change += std::abs(move.drive) * factor.lower_part(state_.driver).norm();
    return change < kNull * move.size;
  }

  bool last_is_dependent() {
    const Index rank = t.factor.rank();
    step_.head(rank) = Vector::Unit(rank, rank - 1);
    t.factor.solve(step_.data());
    double size = 0;
    for (Index i = 0; i < rank; ++i)
      size += std::abs(step_[i]) * t.magnitude[t.factor.free_column(i)];
    return kNull * size > 1;
  }

 private:
  // A direction is null if it changes K x by less than this share of its length.
  static constexpr double kNull = 1e-13;

  // Gathers the free columns' limits, so that the divisions can go four at a time.
  void block_by_free(Move& move) {
    const Index rank = t.factor.rank();
    double *const step = step_.data(), *const up = &gathered_(0, 0), *const down = &gathered_(0, 1),
                  *const size = &gathered_(0, 2), *const rate = &gathered_(0, 3);
    quad(step + rank).setZero();
    for (Index i = rank - 1; i >= 0; --i) {
      const Index column = t.factor.free_column(i);
      const Variable& v = t.columns[column];
      up[i] = v.upper - v.value;
      down[i] = v.lower - v.value;
      size[i] = t.magnitude[column];
    }
    Quad fastest = Quad::Zero(), sizes = Quad::Zero();
    for (Index i = (rank + 3) / 4 * 4 - 4; i >= 0; i -= 4) {
      const Quad steps = quad(step + i), speed = steps.abs();
      const Quad room = (steps > 0).select(quad(up + i), -quad(down + i));
      sizes += speed * quad(size + i);
      quad(rate + i) = speed / room.max(1e-300);
      fastest = fastest.max(quad(rate + i));
    }
    move.size += sizes.sum();
    if (const double top = fastest.maxCoeff(); top * move.length > 1) {
      const Index i = move.blocker = std::find(rate, rate + rank - 1, top) - rate;
      move.length = std::max((step[i] > 0 ? up[i] : down[i]) / step[i], 0.0);
    }
  }

  // Harris's rule: of the bounds that are met first, up to rounding, take the one met most
  // squarely. At a degenerate vertex the very first is often a glancing one, and would make a poor
  // pivot.
  void block_by_basics(Move& move) {
    const Index rank = t.factor.rank();
    const auto room = [&](Index b) {
      const Variable& v = t.basics[b];
      return basic_step_[b] > 0 ? v.upper - v.value : v.value - v.lower;
    };
    double limit = kInfinity;
    for (Index b = 0; b < t.n_basic(); ++b) {
      basic_step_[b] = basic_terms_[b] = 0;
      if (t.basics[b].id == t.functional_id()) continue;
      const double* const link = &t.links(b, 0);
      double step = move.drive != 0 ? link[state_.driver] * move.drive : 0, terms = std::abs(step);
      for (Index i = 0; i < rank; ++i) {
        const double term = link[t.factor.free_column(i)] * step_[i];
        step += term;
        terms += std::abs(term);
      }
      if (std::abs(step) <= 1e-14 * terms) continue;
      basic_step_[b] = step;
      basic_terms_[b] = terms;
      const Variable& v = t.basics[b];
      const double slack = 1e-14 * std::min(10 * v.travel, state_.scale / t.unit_of(v));
      limit = std::min(limit, std::max(room(b) + slack, 0.0) / std::abs(step));
    }
    if (limit >= move.length) return;
    double squarest = -1;
    for (Index b = 0; b < t.n_basic(); ++b) {
      const double speed = std::abs(basic_step_[b]), reach = std::max(room(b), 0.0) / speed;
      if (speed == 0 || reach > limit) continue;
      const double square =
          speed * t.unit_of(t.basics[b]) * (state_.cycling ? state_.random.uniform() : 1);
      if (square > squarest) squarest = square, move.length = reach, move.blocker = rank + b;
    }
  }

  Tableau& t;
  SolveState& state_;
  Vector step_, basic_step_, basic_terms_;
  Matrix gathered_;
};

}  // namespace optinfer::lsq
