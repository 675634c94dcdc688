// A quick active-set method for problems with bounds only, on swept normal equations.
//
// Those square the condition number, so nothing here is trusted: an answer counts only once the
// optimality conditions, worked out afresh from K and y, bound its error. Else the call says false.
#pragma once

#include "optinfer/lsq/sweep.hpp"

namespace optinfer::lsq {

class QuickSolver {
 public:
  explicit QuickSolver(const SweptStart& start)
      : start_(start),
        sweeps_(start),
        state_(start.K.cols()),
        first_(state_),
        column_(start.K.cols()),
        driven_(column_),
        direction_(column_),
        tilt_(column_),
        x_(column_),
        descent_(column_),
        data_(Row::Zero(start.minus_columns.cols())),
        residual_(data_) {
    for (Index j = 0; j < x_.size(); ++j) hold(j, start.point[j]);
    for (const Index j : start.free) open(j);
    first_ = state_;
  }

  Worker* worker = nullptr;
  double deviance = 0, multiplier = 0;

  auto point() const { return x_.head(start_.unit.size()).transpose() * start_.unit; }

  bool fit(const VectorView& y) {
    state_ = first_;
    sweeps_.clear();
    tilt_ = start_.tilt;
    multiplier = 0;
    data_.head(y.size()) = y.transpose();
    residual_.head(y.size()) = (y - start_.fitted).transpose();
    driven_.setZero();
    add_rows(driven_.data(), driven_.data(), start_.by_data, residual_.data(), y.size());
    for (int round = 0; descend(); ++round) {
      if (measure() <= kTolerance || is_optimal()) return true;
      if (round == kRefinements) break;
      load_correction();
    }
    return false;
  }

  // After fit, finds the best point with h.x = mu.
  bool slice(double mu) {
    const double best = deviance;
    for (int round = 0;; ++round) {
      Index pending = -1;
      if (!tilt_to(mu, pending)) return false;
      // A slice that fits as well as the best point needs no other proof.
      if (measure() <= best + kTolerance) return true;
      if (pending >= 0 && !add(pending)) return false;
      if (is_optimal()) return true;
      if (round == kRefinements) return false;
      load_correction();
      if (!descend()) return false;
    }
  }

 private:
  // The least squared sine between a column and the free ones.
  static constexpr double kLeastPivot = 1e-13;
  // The largest error allowed in a deviance, relative to one plus its size.
  static constexpr double kTolerance = 1e-13;
  static constexpr int kRefinements = 2;

  struct State {
    explicit State(Index width)
        : output(width),
          low(width),
          high(width),
          held(width),
          open(width),
          rise(width),
          fall(width) {}

    // The gradient of a held parameter, or minus an open one; and the limits of that.
    Row output, low, high;
    Row held;        // the value of a held parameter; else 0
    Row open;        // 1 where a parameter is free or is being freed; else 0
    Row rise, fall;  // 1 where a held parameter may rise and -1 where it may fall; else 0
  };

  struct Step {
    double length;
    Index blocker;
  };

  // Moves the outputs by `driven_`, holding each parameter that meets a bound; then frees those
  // that would lower the deviance.
  bool descend() {
    for (double left = 1;;) {
      const Step step = advance(driven_, left);
      if (step.blocker < 0) break;
      if (!drop(step.blocker, driven_[step.blocker])) return false;
      left -= step.length;
    }
    for (Index j, count = 0; (j = choose_entering()) >= 0; ++count) {
      if (count > 10 * x_.size() || !enter(j)) return false;
    }
    return true;
  }

  // Follows the best point as the multiplier of h.x = mu changes. A parameter that has left its
  // bound is `pending`: it stays unswept until it must be, in the hope that the nearly parallel one
  // that it replaces goes first.
  bool tilt_to(double mu, Index& pending) {
    State& s = state_;
    s.low = (s.rise > 0).select(0, s.low);
    s.high = (s.fall < 0).select(0, s.high);
    // The gap to mu is tracked, and measured anew once it is small beside the terms of h.x.
    double gap = 0, terms = 0;
    for (Index count = 0; count < 32 + 4 * x_.size(); ++count) {
      if (count == 0 || std::abs(gap) <= 1e-6 * terms) {
        load_point();
        gap = mu - (start_.functional * x_).sum();
        terms = (start_.functional * x_).abs().sum();
      }
      if (std::abs(gap) <= 1e-13 * terms) return true;
      const double sign = gap > 0 ? 1 : -1;
      double turn = -sign;
      if (pending < 0) {
        direction_ = turn * tilt_;
      } else {
        turn *= is_independent(pending) ? sweeps_.diagonal[pending] : 0;
        direction_ = turn * tilt_ + sign * tilt_[pending] * driven_;
        direction_[pending] = -sign * tilt_[pending];
      }
      const double speed = -sign * (start_.functional * s.open * direction_).sum();
      // A bound met together with the target goes first, so that it is met exactly.
      const double reach = speed > 0 ? std::abs(gap) / speed : kInfinity;
      const Step step = advance(direction_, reach, 1e-10);
      if (step.length == kInfinity) return false;
      multiplier += turn * step.length;
      terms = std::max(terms, std::abs(gap));
      gap -= sign * speed * step.length;
      const Index j = step.blocker;
      if (j < 0) continue;
      if (s.open[j] == 0) {
        if (pending >= 0 && !add(pending)) return false;
        open(pending = j);
        sweeps_.load_column(j, driven_);
        continue;
      }
      if (j == pending) {
        hold_at_bound(j, direction_[j]);
        pending = -1;
      } else if (!drop(j, direction_[j])) {
        return false;
      }
      if (s.rise[j] > 0) s.low[j] = 0;
      if (s.fall[j] < 0) s.high[j] = 0;
    }
    return false;
  }

  // Iterative refinement: takes the gradients that is_optimal measured, and drives the free ones to
  // zero.
  void load_correction() {
    State& s = state_;
    s.output = (s.open > 0).select(-x_, -descent_);
    s.low = (s.open > 0).select(s.low, -kInfinity), s.high = (s.open > 0).select(s.high, kInfinity);
    column_ = s.open * descent_;
    sweeps_.respond(column_, s.open - first_.open, driven_);
  }

  void open(Index j) {
    State& s = state_;
    s.output[j] = -std::exchange(s.held[j], 0);
    s.low[j] = -start_.upper[j], s.high[j] = -start_.lower[j];
    s.open[j] = 1, s.rise[j] = s.fall[j] = 0;
  }

  void hold(Index j, double value) {
    State& s = state_;
    s.held[j] = value, s.output[j] = s.open[j] = 0;
    s.low[j] = -kInfinity, s.high[j] = kInfinity;
    s.rise[j] = value < start_.upper[j] ? 1 : 0;
    s.fall[j] = value > start_.lower[j] ? -1 : 0;
  }

  void hold_at_bound(Index j, double motion) {
    hold(j, motion > 0 ? start_.lower[j] : start_.upper[j]);
  }

  void load_point() {
    x_ = (state_.held - state_.open * state_.output).max(start_.lower).min(start_.upper);
  }

  bool is_independent(Index j) const {
    return sweeps_.diagonal[j] > kLeastPivot * start_.norms[j] * start_.norms[j];
  }

  bool may_sweep() {
    if (worker && sweeps_.count() % 64 == 63) worker->checkpoint();
    return !sweeps_.full();
  }

  // Frees the open parameter j, whose column is `driven_`.
  bool add(Index j) {
    if (!may_sweep() || !is_independent(j)) return false;
    sweeps_.sweep(j, 1, driven_);
    sweeps_.carry(tilt_);
    return true;
  }

  bool drop(Index j, double motion) {
    if (!may_sweep() || !(sweeps_.diagonal[j] < 0)) return false;
    sweeps_.load_column(j, column_);
    sweeps_.sweep(j, -1, column_);
    sweeps_.carry(tilt_);
    sweeps_.carry(driven_);
    hold_at_bound(j, motion);
    return true;
  }

  // Moves held parameter j to its best value. It is swept last, after those that it drives to their
  // bounds, which avoids the tiny pivots of nearly parallel columns.
  bool enter(Index j) {
    double gradient = state_.output[j];
    const double sign = gradient < 0 ? 1 : -1;
    open(j);
    sweeps_.load_column(j, driven_);
    while (true) {
      const double curvature = std::max(sweeps_.diagonal[j], 1e-30);
      driven_[j] = -1;
      const Step step = advance(driven_, std::abs(gradient) / curvature, 0, sign);
      if (step.blocker < 0) return add(j);
      gradient += sign * step.length * curvature;
      if (step.blocker == j) {
        hold_at_bound(j, -sign);
        state_.output[j] = gradient;
        return true;
      }
      if (!drop(step.blocker, sign * driven_[step.blocker])) return false;
    }
  }

  // Moves the outputs along sign * direction, by `length` or to the first limit within `slack` of
  // it.
  Step advance(const Row& direction, double length, double slack = 0, double sign = 1) {
    State& s = state_;
    const double* const motion = direction.data();
    const auto [rate, j] = argmax(x_.size(), [&](Index i) {
      const Lanes speed = sign * lanes(motion + i), now = lanes(&s.output[i]);
      const Lanes limit = (speed > 0).select(lanes(&s.high[i]), lanes(&s.low[i]));
      return Lanes(speed.abs() / ((limit - now).abs() + 1e-200));
    });
    Step step{length, -1};
    if (rate * length * (1 + slack) > 1) {
      const double limit = sign * motion[j] > 0 ? s.high[j] : s.low[j];
      step = {std::abs((limit - s.output[j]) / motion[j]), j};
    }
    add_scaled(s.output.data(), sign * step.length, motion, x_.size());
    return step;
  }

  // The held parameter whose freedom would lower the deviance most; or -1.
  Index choose_entering() {
    const State& s = state_;
    const auto [gain, j] = argmax(x_.size(), [&](Index i) {
      const Lanes descent = -lanes(&s.output[i]);
      const Lanes pull = (descent * lanes(&s.rise[i])).max(descent * lanes(&s.fall[i]));
      return Lanes((pull - 1e-10).max(0.0).square() / (lanes(&sweeps_.diagonal[i]).abs() + 1e-14));
    });
    return gain > 1e-16 ? j : -1;
  }

  // Computes the residual afresh, and returns the deviance.
  double measure() {
    load_point();
    const RowMatrix& columns = start_.minus_columns;
    add_rows(residual_.data(), data_.data(), columns, x_.data(), columns.rows());
    return deviance = residual_.square().sum();
  }

  // Whether the deviance, plus the multiplier's term, is within the tolerance of its least value.
  bool is_optimal() {
    const State& s = state_;
    const Row &diagonal = sweeps_.diagonal, &norms = start_.norms;
    descent_ = -multiplier * start_.functional;
    add_rows(descent_.data(), descent_.data(), start_.K, residual_.data(), start_.K.rows());
    // Solving exactly on this face would move K x by at most `error`. If no held parameter would
    // then want to move, the deviance is off by at most the square of that.
    const double error = (s.open * descent_.abs() * diagonal.abs().sqrt()).sum();
    const auto pull =
        ((descent_ + error * norms) * s.rise).max((descent_ - error * norms) * s.fall);
    const auto curvature = (diagonal - 10 * kLeastPivot * norms.square()).max(1e-40);
    const double gain = (pull.max(0.0).square() / curvature).sum();
    return error * error + gain <= kTolerance * (1 + deviance);
  }

  const SweptStart& start_;
  Sweeps sweeps_;
  State state_, first_;
  // The responses of the outputs to: a parameter that is dropped; whatever is being driven; the
  // step on a slice; the multiplier.
  Row column_, driven_, direction_, tilt_;
  Row x_, descent_, data_, residual_;
};

}  // namespace optinfer::lsq
