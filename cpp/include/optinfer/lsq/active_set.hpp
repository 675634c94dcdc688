// The primal active-set method. One loop finds the best fit, the best fit on a slice h.x = mu, and
// the extreme of h.x under a ceiling on the residual; they differ only in how far one held column,
// the *driver*, is moved on each face. Every iterate is feasible, and nothing here allocates.
#pragma once

#include "optinfer/lsq/pricing.hpp"
#include "optinfer/parallel.hpp"

namespace optinfer::lsq {

enum class Outcome {
  kSolved,
  kEdge,       // the driver stopped at the end of its range over the polyhedron
  kUnbounded,  // the driver can move for ever
  kFailed,
};

class ActiveSet {
 public:
  explicit ActiveSet(const Problem& problem)
      : tableau(problem), stepper_(tableau, state_), pricing_(tableau, state_) {}
  ActiveSet(const ActiveSet&) = delete;

  Tableau tableau;
  Index iterations = 0;
  // If set, long solves can be cancelled.
  Worker* worker = nullptr;

  // Imposes the constraint rows one by one. kEdge means that they contradict each other.
  Outcome impose_rows(const Polyhedron& space) {
    for (Index row = 0; row < space.rows.rows(); ++row) {
      const Index id = tableau.size() + row;
      const double lower = space.row_lower[row], upper = space.row_upper[row];
      const double value = variable(id).value;
      if (value < lower || value > upper) {
        const Outcome outcome =
            run({.id = id, .target = std::clamp(value, lower, upper), .least_gain = kInfinity});
        if (outcome != Outcome::kSolved) return outcome;
      }
      variable(id) = {std::clamp(variable(id).value, lower, upper), lower, upper, id};
      if (const Index column = tableau.column_of(id); column >= 0) tableau.hold(column);
    }
    return Outcome::kSolved;
  }

  // With a `least_gain`, it frees only columns that lower the objective by more than that.
  Outcome fit(double least_gain = 0) { return run({.least_gain = least_gain}); }

  // The best fit with h.x = mu, for the tableau's functional. kEdge: no point has that value.
  Outcome slice(double mu) {
    const Index id = tableau.functional_id();
    for (int round = 0;; ++round) {
      const Outcome outcome = run({.id = id, .target = mu});
      if (outcome != Outcome::kSolved || state_.driver < 0 || stopped_at_edge_ || round == 3) {
        return outcome;
      }
      // When h spans many orders of magnitude, the tracked value drifts from the true one.
      const auto terms = tableau.functional.array() * tableau.point().array();
      if (std::abs(terms.sum() - mu) <= 1e-13 * terms.abs().sum()) return outcome;
      tableau.columns[state_.driver].value = terms.sum();
    }
  }

  // Moves h.x up (sign 1) or down (-1) as far as objective <= level allows, from a point that
  // meets it. The level may be infinite.
  Outcome extreme(double sign, double level) {
    // Some residual is needed to show which columns would help.
    level = std::max(level, tableau.objective() * (1 + 1e-14) + 1e-14);
    // With no ceiling this is the simplex method, which the residual would only disturb.
    while (level == kInfinity && tableau.factor.rank() > 0) tableau.drop(tableau.factor.rank() - 1);
    const Outcome outcome =
        run({.id = tableau.functional_id(), .target = sign * kInfinity, .level = level});
    if (outcome == Outcome::kEdge) settle_on_edge();
    return outcome;
  }

  // The derivative of the objective in h.x: the multiplier of the slice.
  double slope() {
    const Index column = tableau.column_of(tableau.functional_id());
    if (column < 0) return 0;
    return -2 * tableau.factor.lower_part(column).dot(tableau.factor.lower_residual());
  }

 private:
  struct Goal {
    Index id = -1;
    double target = 0;
    double level = kInfinity;
    double least_gain = 0;
  };

  Variable& variable(Index id) {
    const Index column = tableau.column_of(id);
    return column >= 0 ? tableau.columns[column] : tableau.basics[tableau.basic_of(id)];
  }

  Outcome run(Goal goal) {
    Tableau& t = tableau;
    state_ = {};
    banned_ = stopped_at_edge_ = false;
    if (goal.id >= 0 && t.column_of(goal.id) < 0) {
      const Index b = t.basic_of(goal.id);
      if (!release(b, goal.target > t.linked_value(b) ? 1 : -1)) {
        return reaches(b, goal.target) ? Outcome::kSolved : Outcome::kEdge;
      }
    }
    if (goal.id >= 0) pin(goal.id);

    const Index variables = t.size() + t.n_basic();
    state_.scale = 1 + t.data.head(t.factor.rows).norm();
    if (t.n_basic() > 1) {
      for (const auto* group : {&t.columns, &t.basics}) {
        for (const Variable& v : *group) state_.scale += std::abs(v.value) * t.norm_of(v);
      }
    }
    const double far = 1e3 * state_.scale;
    Index entered = -1, stalls = 0;
    bool went_far = false, rebuilt = false;
    for (Index count = 0; count < 1000 + 200 * variables; ++count, ++iterations) {
      if (worker && count % 64 == 63) worker->checkpoint();
      Move move = plan(goal);
      if (move.length * move.size > far && stepper_.is_null(move)) {
        // It comes from the column that just entered, or else from the driver.
        if (entered >= 0 && stepper_.last_is_dependent()) {
          ban_last();
          move = {.length = 0};
        } else {
          move = ray_if_null(goal);
        }
      }
      if (move.length == kInfinity) return Outcome::kUnbounded;
      went_far |= move.length * move.size > far;
      const bool progress = stepper_.advance(move);
      stalls = progress ? 0 : stalls + 1;
      state_.cycling = stalls > 20 + 2 * variables;
      if (progress && banned_) lift_bans();

      if (move.blocker < 0) {
        if (move.length == 1 && std::isfinite(goal.target) && move.drive != 0) {
          t.columns[state_.driver].value = goal.target;
        }
        if (goal.least_gain == kInfinity) return Outcome::kSolved;
        entered = pricing_.choose_entering(goal.least_gain);
        if (entered < 0 && went_far && !std::exchange(rebuilt, true)) {
          // A long detour leaves its rounding errors in the residual.
          t.rebuild();
          state_.driver = t.column_of(goal.id);
          continue;
        }
        if (entered < 0) {
          if (banned_) lift_bans();
          return std::isfinite(t.objective()) ? Outcome::kSolved : Outcome::kFailed;
        }
        t.add(entered);
        if (!state_.cycling && t.rebalance()) {
          entered = -1;
          state_.driver = t.column_of(goal.id);
        }
        continue;
      }
      const bool rises = stepper_.blocker_rises(move);
      if (move.blocker < t.factor.rank()) {
        const Index column = t.factor.free_column(move.blocker);
        Variable& v = t.columns[column];
        v.value = rises ? v.upper : v.lower;
        // A column that turns straight back was let in by rounding error.
        if (column == entered && !progress) {
          ban_last();
        } else {
          t.drop(move.blocker);
        }
      } else {
        const Index b = move.blocker - t.factor.rank();
        Variable& v = t.basics[b];
        v.value = rises ? v.upper : v.lower;
        if (!release(b, rises ? -1 : 1)) {
          edge_ = b;
          if (!driver_reaches(b, goal.target)) return Outcome::kEdge;
          stopped_at_edge_ = true;
        }
        state_.driver = t.column_of(goal.id);
      }
      entered = -1;
    }
    return Outcome::kFailed;
  }

  // Clears the drift of the steps, so that the end of the range is the same from any start.
  void settle_on_edge() {
    Tableau& t = tableau;
    if (state_.driver >= 0) {
      Variable& driver = t.columns[state_.driver];
      driver.value = 0;
      driver.value =
          (t.basics[edge_].value - t.linked_value(edge_)) / t.links(edge_, state_.driver);
    }
    for (Index b = 0; b < t.n_basic(); ++b) {
      if (state_.driver >= 0 && b == edge_) continue;
      // A larger change is no drift: along a nearly level edge the links are huge and inexact.
      Variable& v = t.basics[b];
      const double linked = t.linked_value(b);
      if (std::abs(linked - v.value) <= 1e-11 * (v.travel + std::abs(v.value))) v.value = linked;
    }
  }

  // Empty bounds keep every other rule from moving the driver.
  void pin(Index id) {
    state_.driver = tableau.column_of(id);
    tableau.columns[state_.driver].lower = kInfinity;
    tableau.columns[state_.driver].upper = -kInfinity;
    tableau.hold(state_.driver);
  }

  // The move to the solution on the current face.
  Move plan(const Goal& goal) {
    if (state_.driver < 0 || stopped_at_edge_) return stepper_.direct(0, false);
    if (std::isfinite(goal.target)) {
      return stepper_.direct(goal.target - tableau.columns[state_.driver].value, false);
    }
    const double sign = goal.target > 0 ? 1 : -1;
    const auto column = tableau.factor.lower_part(state_.driver);
    const auto residual = tableau.factor.lower_residual();
    const double curvature = column.squaredNorm();
    if (curvature < 1e-290 || goal.level == kInfinity) return stepper_.direct(sign, true);
    const double pull = sign * column.dot(residual);
    const double room = std::max(goal.level - residual.squaredNorm(), 0.0);
    const double root = std::sqrt(pull * pull + curvature * room);
    return stepper_.direct(sign * (pull >= 0 ? (pull + root) / curvature : room / (root - pull)),
                           false);
  }

  // If the data say nothing about the driver, only a bound can stop it.
  Move ray_if_null(const Goal& goal) {
    if (state_.driver < 0 || std::isfinite(goal.target)) return plan(goal);
    const Move ray = stepper_.direct(goal.target > 0 ? 1 : -1, true);
    if (!stepper_.is_null(ray)) return plan(goal);
    tableau.factor.lower_part(state_.driver).setZero();
    tableau.factor.correlated = false;
    return ray;
  }

  // Turns basic variable b into a held column. Without a free column to take its place, a held one
  // must be able to push it in `direction`; if none can, b is at the end of its range.
  bool release(Index b, double direction) {
    if (const Index position = pricing_.strongest_free(b); position >= 0) {
      tableau.exchange_free(b, position);
      return true;
    }
    if (banned_) lift_bans();
    const Index column = pricing_.strongest_held(b, direction);
    if (column >= 0) tableau.exchange_held(b, column);
    return column >= 0;
  }

  // Whether basic variable b equals `value`, up to the rounding of its terms.
  bool reaches(Index b, double value) const {
    double terms;
    const double linked = tableau.linked_value(b, &terms);
    return std::isfinite(value) && std::abs(linked - value) <= 1e-12 * terms;
  }

  // Whether b, which stops the driver, would stay in bounds with the driver at its target.
  bool driver_reaches(Index b, double target) {
    if (state_.driver < 0 || !std::isfinite(target)) return false;
    const double value = std::exchange(tableau.columns[state_.driver].value, target);
    const Variable& v = tableau.basics[b];
    const bool within = reaches(b, std::clamp(tableau.linked_value(b), v.lower, v.upper));
    tableau.columns[state_.driver].value = value;
    return within;
  }

  // Holds the column that just entered until the point next moves.
  void ban_last() {
    tableau.factor.drop(tableau.factor.rank() - 1);
    banned_ = true;
  }

  void lift_bans() {
    Tableau& t = tableau;
    for (Index j = 0; j < t.size(); ++j) t.hold(j);
    for (Index i = 0; i < t.factor.rank(); ++i) {
      t.rise[t.factor.free_column(i)] = t.fall[t.factor.free_column(i)] = 0;
    }
    banned_ = false;
  }

  SolveState state_;
  Stepper stepper_;
  Pricing pricing_;
  Index edge_ = -1;  // the basic variable that last stopped the driver
  bool banned_ = false, stopped_at_edge_ = false;
};

}  // namespace optinfer::lsq
