// The primal active-set method. One loop finds the best fit, the best fit on a slice h.x = mu, and
// the extreme of h.x under a ceiling on the residual; they differ only in how far one held column,
// the *driver*, is moved on each face. Every iterate is feasible, and nothing here allocates.
#pragma once

#include "optinfer/lsq/tableau.hpp"
#include "optinfer/parallel.hpp"
#include "optinfer/random.hpp"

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
      : tableau(problem),
        step_(Vector::Zero(problem.K.rows() + 4)),
        basic_step_(tableau.n_basic()),
        basic_terms_(tableau.n_basic()),
        gathered_(Matrix::Zero(step_.size(), 4)),
        score_(tableau.links.cols()) {}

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
      if (outcome != Outcome::kSolved || driver_ < 0 || stopped_at_edge_ || round == 3) {
        return outcome;
      }
      // When h spans many orders of magnitude, the tracked value drifts from the true one.
      const auto terms = tableau.functional.array() * tableau.point().array();
      if (std::abs(terms.sum() - mu) <= 1e-13 * terms.abs().sum()) return outcome;
      tableau.columns[driver_].value = terms.sum();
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
  // A direction is null if it changes K x by less than this share of its length.
  static constexpr double kNull = 1e-13;

  struct Goal {
    Index id = -1;
    double target = 0;
    double level = kInfinity;
    double least_gain = 0;
  };

  // A direction: the driver moves by `drive`, the free columns by step_, the rest by basic_step_.
  struct Move {
    double drive = 0;
    bool ray = false;  // a ray has no end, and leaves the explained residual as it is
    double length = 1;
    Index blocker = -1;  // a free position, or rank + a basic row
    double size = 0;     // how far the parameters move, in units of noise
  };

  Variable& variable(Index id) {
    const Index column = tableau.column_of(id);
    return column >= 0 ? tableau.columns[column] : tableau.basics[tableau.basic_of(id)];
  }

  Outcome run(Goal goal) {
    Tableau& t = tableau;
    driver_ = -1;
    stalls_ = 0;
    banned_ = false;
    random_ = Random(0);
    stopped_at_edge_ = false;
    if (goal.id >= 0 && t.column_of(goal.id) < 0) {
      const Index b = t.basic_of(goal.id);
      if (!release(b, goal.target > t.linked_value(b) ? 1 : -1)) {
        return reaches(b, goal.target) ? Outcome::kSolved : Outcome::kEdge;
      }
    }
    if (goal.id >= 0) pin(goal.id);

    const Index variables = t.size() + t.n_basic();
    scale_ = 1 + t.data.head(t.factor.rows).norm();
    if (t.n_basic() > 1) {
      for (const auto* group : {&t.columns, &t.basics}) {
        for (const Variable& v : *group) scale_ += std::abs(v.value) * t.norm_of(v);
      }
    }
    const double far = 1e3 * scale_;
    Index entered = -1;
    bool went_far = false, rebuilt = false;
    for (Index count = 0; count < 1000 + 200 * variables; ++count, ++iterations) {
      if (worker && count % 64 == 63) worker->checkpoint();
      Move move = plan(goal);
      if (move.length * move.size > far && is_null(move)) {
        // It comes from the column that just entered, or else from the driver.
        if (entered >= 0 && last_is_dependent()) {
          ban_last();
          move = {.length = 0};
        } else {
          move = ray_if_null(goal);
        }
      }
      if (move.length == kInfinity) return Outcome::kUnbounded;
      went_far |= move.length * move.size > far;
      const bool progress = advance(move);
      stalls_ = progress ? 0 : stalls_ + 1;
      if (progress && banned_) lift_bans();

      if (move.blocker < 0) {
        if (move.length == 1 && std::isfinite(goal.target) && move.drive != 0) {
          t.columns[driver_].value = goal.target;
        }
        if (goal.least_gain == kInfinity) return Outcome::kSolved;
        entered = choose_entering(goal.least_gain);
        if (entered < 0 && went_far && !std::exchange(rebuilt, true)) {
          // A long detour leaves its rounding errors in the residual.
          t.rebuild();
          driver_ = t.column_of(goal.id);
          continue;
        }
        if (entered < 0) {
          if (banned_) lift_bans();
          return std::isfinite(t.objective()) ? Outcome::kSolved : Outcome::kFailed;
        }
        t.add(entered);
        if (!cycling() && t.rebalance()) {
          entered = -1;
          driver_ = t.column_of(goal.id);
        }
        continue;
      }
      if (move.blocker < t.factor.rank()) {
        const Index column = t.factor.free_column(move.blocker);
        Variable& v = t.columns[column];
        v.value = step_[move.blocker] > 0 ? v.upper : v.lower;
        // A column that turns straight back was let in by rounding error.
        if (column == entered && !progress) {
          ban_last();
        } else {
          t.drop(move.blocker);
        }
      } else {
        const Index b = move.blocker - t.factor.rank();
        Variable& v = t.basics[b];
        v.value = basic_step_[b] > 0 ? v.upper : v.lower;
        if (!release(b, basic_step_[b] > 0 ? -1 : 1)) {
          edge_ = b;
          if (!driver_reaches(b, goal.target)) return Outcome::kEdge;
          stopped_at_edge_ = true;
        }
        driver_ = t.column_of(goal.id);
      }
      entered = -1;
    }
    return Outcome::kFailed;
  }

  // Clears the drift of the steps, so that the end of the range is the same from any start.
  void settle_on_edge() {
    Tableau& t = tableau;
    if (driver_ >= 0) {
      Variable& driver = t.columns[driver_];
      driver.value = 0;
      driver.value = (t.basics[edge_].value - t.linked_value(edge_)) / t.links(edge_, driver_);
    }
    for (Index b = 0; b < t.n_basic(); ++b) {
      if (driver_ < 0 || b != edge_) t.basics[b].value = t.linked_value(b);
    }
  }

  // Empty bounds keep every other rule from moving the driver.
  void pin(Index id) {
    driver_ = tableau.column_of(id);
    tableau.columns[driver_].lower = kInfinity;
    tableau.columns[driver_].upper = -kInfinity;
    tableau.hold(driver_);
  }

  // The move to the solution on the current face.
  Move plan(const Goal& goal) {
    if (driver_ < 0 || stopped_at_edge_) return direct(0, false);
    if (std::isfinite(goal.target)) {
      return direct(goal.target - tableau.columns[driver_].value, false);
    }
    const double sign = goal.target > 0 ? 1 : -1;
    const auto column = tableau.factor.lower_part(driver_);
    const auto residual = tableau.factor.lower_residual();
    const double curvature = column.squaredNorm();
    if (curvature < 1e-290 || goal.level == kInfinity) return direct(sign, true);
    const double pull = sign * column.dot(residual);
    const double room = std::max(goal.level - residual.squaredNorm(), 0.0);
    const double root = std::sqrt(pull * pull + curvature * room);
    return direct(sign * (pull >= 0 ? (pull + root) / curvature : room / (root - pull)), false);
  }

  // Lets the free columns answer the driver's move, and finds the first bound on the way.
  Move direct(double drive, bool ray) {
    const Tableau& t = tableau;
    const Index rank = t.factor.rank();
    double* const step = step_.data();
    for (Index i = 0; i < rank; ++i) step[i] = ray ? 0 : t.factor.residual[i];
    if (drive != 0) {
      for (Index i = 0; i < rank; ++i) step[i] -= drive * t.factor.matrix(i, driver_);
    }
    t.factor.solve(step);

    Move move{.drive = drive, .ray = ray, .length = ray ? kInfinity : 1};
    if (drive != 0) move.size = std::abs(drive) * t.magnitude[driver_];
    block_by_free(move);
    block_by_basics(move);
    return move;
  }

  // Gathers the free columns' limits, so that the divisions can go four at a time.
  void block_by_free(Move& move) {
    const Tableau& t = tableau;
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
    const Tableau& t = tableau;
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
      double step = move.drive != 0 ? link[driver_] * move.drive : 0, terms = std::abs(step);
      for (Index i = 0; i < rank; ++i) {
        const double term = link[t.factor.free_column(i)] * step_[i];
        step += term;
        terms += std::abs(term);
      }
      if (std::abs(step) <= 1e-14 * terms) continue;
      basic_step_[b] = step;
      basic_terms_[b] = terms;
      const Variable& v = t.basics[b];
      const double slack = 1e-14 * std::min(10 * v.travel, scale_ / t.unit_of(v));
      limit = std::min(limit, std::max(room(b) + slack, 0.0) / std::abs(step));
    }
    if (limit >= move.length) return;
    double squarest = -1;
    for (Index b = 0; b < t.n_basic(); ++b) {
      const double speed = std::abs(basic_step_[b]), reach = std::max(room(b), 0.0) / speed;
      if (speed == 0 || reach > limit) continue;
      const double square = speed * t.unit_of(t.basics[b]) * (cycling() ? random_.uniform() : 1);
      if (square > squarest) squarest = square, move.length = reach, move.blocker = rank + b;
    }
  }

  bool is_null(const Move& move) {
    Factor& factor = tableau.factor;
    double change = move.ray ? 0 : factor.residual.head(factor.rank()).norm();
    if (move.drive != 0) change += std::abs(move.drive) * factor.lower_part(driver_).norm();
    return change < kNull * move.size;
  }

  bool last_is_dependent() {
    const Tableau& t = tableau;
    const Index rank = t.factor.rank();
    step_.head(rank) = Vector::Unit(rank, rank - 1);
    t.factor.solve(step_.data());
    double size = 0;
    for (Index i = 0; i < rank; ++i)
      size += std::abs(step_[i]) * t.magnitude[t.factor.free_column(i)];
    return kNull * size > 1;
  }

  // If the data say nothing about the driver, only a bound can stop it.
  Move ray_if_null(const Goal& goal) {
    if (driver_ < 0 || std::isfinite(goal.target)) return plan(goal);
    const Move ray = direct(goal.target > 0 ? 1 : -1, true);
    if (!is_null(ray)) return plan(goal);
    tableau.factor.lower_part(driver_).setZero();
    tableau.factor.correlated = false;
    return ray;
  }

  // Returns whether the point moved by more than rounding.
  bool advance(const Move& move) {
    Tableau& t = tableau;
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
    t.columns[driver_].value += length * move.drive;
    t.factor.correlated = false;
    t.factor.lower_residual() -= length * move.drive * t.factor.lower_part(driver_);
    return length * move.size > 1e-11 || move.size == 0;
  }

  // The held column whose freedom would lower the objective most, and by more than `least`; or -1.
  Index choose_entering(double least) {
    Factor& factor = tableau.factor;
    // The updated sums are good enough to pick a clear winner, but not to declare the optimum.
    if (factor.correlated) {
      const Index column = best_column(1e-11 * scale_, least);
      if (column >= 0 && factor.squares[column] > 1e-10 * std::pow(tableau.magnitude[column], 2)) {
        return column;
      }
    }
    const double square = factor.lower_residual().squaredNorm();
    if (square < 1e-24) return -1;
    factor.correlate();
    return best_column(1e-14 * std::sqrt(square), least);
  }

  Index best_column(double noise, double least) {
    const Tableau& t = tableau;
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
    if (cycling()) return pick_at_random();
    return std::find(score_.data(), score_.data() + score_.size(), top) - score_.data();
  }

  // Turns basic variable b into a held column. Without a free column to take its place, a held one
  // must be able to push it in `direction`; if none can, b is at the end of its range.
  bool release(Index b, double direction) {
    Tableau& t = tableau;
    const auto strength = [&](Index j) {
      return std::abs(t.links(b, j)) / (t.magnitude[j] + 1e-150);
    };
    Index best = -1;
    double strongest = 0;
    for (Index i = 0; i < t.factor.rank(); ++i) {
      const double candidate = strength(t.factor.free_column(i));
      if (candidate > strongest) strongest = candidate, best = i;
    }
    if (best >= 0) {
      t.exchange_free(b, best);
      return true;
    }
    if (banned_) lift_bans();
    score_.setZero();
    for (Index j = 0; j < t.size(); ++j) {
      if ((direction * t.links(b, j) > 0 ? t.rise[j] : t.fall[j]) != 0) score_[j] = strength(j);
    }
    if (!(score_.maxCoeff(&best) > 0)) return false;
    t.exchange_held(b, cycling() ? pick_at_random() : best);
    return true;
  }

  // Whether basic variable b equals `value`, up to the rounding of its terms.
  bool reaches(Index b, double value) const {
    double terms;
    const double linked = tableau.linked_value(b, &terms);
    return std::isfinite(value) && std::abs(linked - value) <= 1e-12 * terms;
  }

  // Whether b, which stops the driver, would stay in bounds with the driver at its target.
  bool driver_reaches(Index b, double target) {
    if (driver_ < 0 || !std::isfinite(target)) return false;
    const double value = std::exchange(tableau.columns[driver_].value, target);
    const Variable& v = tableau.basics[b];
    const bool within = reaches(b, std::clamp(tableau.linked_value(b), v.lower, v.upper));
    tableau.columns[driver_].value = value;
    return within;
  }

  // At a degenerate vertex fixed rules can cycle for ever; random ones leave it.
  bool cycling() const { return stalls_ > 20 + 2 * (tableau.size() + tableau.n_basic()); }

  Index pick_at_random() {
    for (double& score : score_) score = score > 0 ? random_.uniform() : 0;
    Index best;
    score_.maxCoeff(&best);
    return best;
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

  Vector step_, basic_step_, basic_terms_;
  Matrix gathered_;
  Eigen::ArrayXd score_;
  Index driver_ = -1, stalls_ = 0;
  Index edge_ = -1;   // the basic variable that last stopped the driver
  double scale_ = 1;  // of the data and the point, in units of noise
  bool banned_ = false, stopped_at_edge_ = false;
  Random random_{0};
};

}  // namespace optinfer::lsq
