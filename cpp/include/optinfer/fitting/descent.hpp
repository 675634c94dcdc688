// Levenberg-Marquardt within a polyhedron, for many fits in step, so that the model is called on
// whole batches. On a slice every trial point is first moved back onto it, which needs no call of
// the model, so steps are judged by the deviance alone.
#pragma once

#include <optional>

#include "optinfer/fitting/slice.hpp"

namespace optinfer::fitting {

// Both functions take the numbers of some fits, and a point for each.
struct Deviance {
  // Infinite where the model is undefined.
  std::function<Vector(const Rows&, const RowMatrix& x)> value;
  // The gradients, and positive semidefinite curvatures flattened to rows. Each point is the one
  // that `value` last had for its fit.
  std::function<std::pair<RowMatrix, RowMatrix>(const Rows&, const RowMatrix& x,
                                                const RowMatrix& spread)>
      derivatives;
};

class Descent {
 public:
  Descent(const lsq::Polyhedron& space, Deviance deviance, std::optional<Slice> slice,
          std::vector<Fit> starts)
      : fits(std::move(starts)),
        space_(space),
        deviance_(std::move(deviance)),
        slice_(std::move(slice)),
        quadratic_(space) {}

  std::vector<Fit> fits;

  // Starts some fits at `points`, moved onto their slices within `region`. A fit that cannot get
  // there keeps an infinite deviance. Returns those that can.
  Rows enter(const Rows& rows, RowMatrix points, const lsq::Polyhedron& region) {
    place(rows, points);
    if (!slice_) return rows;
    Quadratic within(region);
    const Rows arrived = slice_->land(fits, rows, points, within);
    Rows landed, moved;
    for (Index k = 0; k < points.rows(); ++k) {
      const bool is_there = std::ranges::binary_search(arrived, k);
      Fit& fit = fits[rows[k]];
      if (is_there) landed.push_back(rows[k]);
      if (is_there && fit.x == points.row(k).transpose()) continue;
      if (is_there) moved.push_back(rows[k]);
      fit.x = points.row(k), fit.deviance = kInfinity;
    }
    place(moved, gather(fits, moved, &Fit::x));
    return landed;
  }

  // A fit stops once it expects to gain less than `tolerance`, or will not come within `margin` of
  // the best.
  void run(double tolerance, int max_iterations, double margin) {
    Rows live;
    for (Index i = 0; i < std::ssize(fits); ++i) {
      if (std::isfinite(fits[i].deviance)) live.push_back(i);
    }
    Vector earlier = Vector::Constant(fits.size(), kInfinity), hopes(fits.size());
    RowMatrix trials(fits.size(), space_.lower.size());
    for (int iteration = 0; iteration < max_iterations && !live.empty(); ++iteration) {
      const double best = std::ranges::min_element(fits, {}, &Fit::deviance)->deviance;
      Rows moving;
      for (const Index i : live) {
        Fit& fit = fits[i];
        const double lag = fit.deviance - best - margin;
        // A start that is far behind the best gives up once it merely crawls.
        const bool crawls = iteration % 6 == 0 &&
                            std::exchange(earlier[i], fit.deviance) - fit.deviance < 0.15 * lag;
        if (crawls || !fit.gradient.allFinite()) continue;
        const double least = std::max(tolerance + 1e-15 * std::abs(fit.deviance), 1e-3 * lag);
        const double hope = propose(fit, least);
        if (hope <= least) {
          fit.converged = !quadratic_.failed && fit.obstacle.size() == 0;
        } else {
          hopes[moving.size()] = hope;
          trials.row(moving.size()) = quadratic_.point;
          moving.push_back(i);
        }
      }
      live = std::move(moving);
      if (!live.empty()) attempt(live, trials.topRows(live.size()), hopes);
    }
  }

 private:
  void place(const Rows& rows, const RowMatrix& points) {
    if (rows.empty()) return;
    const Vector values = deviance_.value(rows, points);
    Rows defined;
    for (Index k = 0; k < values.size(); ++k) {
      fits[rows[k]].x = points.row(k), fits[rows[k]].deviance = values[k];
      if (std::isfinite(values[k])) defined.push_back(rows[k]);
    }
    differentiate(defined);
  }

  void differentiate(const Rows& rows) {
    if (rows.empty()) return;
    const RowMatrix x = gather(fits, rows, &Fit::x);
    const auto [gradients, curvatures] =
        deviance_.derivatives(rows, x, gather(fits, rows, &Fit::spread));
    const Index p = x.cols();
    for (Index k = 0; k < x.rows(); ++k) {
      Fit& fit = fits[rows[k]];
      if (curvatures.row(k).allFinite()) {
        fit.gradient = gradients.row(k);
        fit.curvature = Eigen::Map<const Matrix>(curvatures.row(k).data(), p, p);
      } else {
        fit.gradient.setConstant(kNaN);
      }
      for (Index j = 0; j < p; ++j) {
        const double widest = widest_spread(space_.lower[j], space_.upper[j], x(k, j));
        fit.spread[j] = 1 / std::sqrt(fit.curvature(j, j) / 2 + 1 / (widest * widest));
      }
    }
    if (!slice_) return;
    const RowMatrix normals = slice_->normal(x, gather(fits, rows, &Fit::spread));
    for (Index k = 0; k < x.rows(); ++k) fits[rows[k]].normal = normals.row(k);
  }

  // Leaves the next trial point in `quadratic_`, and returns the gain expected of it.
  double propose(Fit& fit, double least) {
    while (true) {
      fit.load_metric(metric_);
      quadratic_.solve(fit.x, fit.gradient, metric_, fit.normal, 0);
      fit.slope = quadratic_.slope;
      step_ = quadratic_.point - fit.x;
      const double hope = -step_.dot(fit.gradient + fit.curvature.lazyProduct(step_) / 2);
      // A step may be small only because it is damped: try it undamped before stopping.
      const bool refused = fit.growth > Fit::kFirstGrowth;
      if (!(hope <= least) || refused || fit.damping <= Fit::kLeastDamping) return hope;
      fit.damping = std::max(1e-4 * fit.damping, Fit::kLeastDamping);
    }
  }

  // Takes the steps that lower the deviance.
  void attempt(const Rows& rows, RowMatrix trials, const Vector& hopes) {
    Vector values = Vector::Constant(trials.rows(), kNaN);  // stays NaN off the slice
    if (!slice_) {
      values = deviance_.value(rows, trials);
    } else if (const Rows arrived = slice_->land(fits, rows, trials, quadratic_);
               !arrived.empty()) {
      Rows landed;
      for (const Index k : arrived) landed.push_back(rows[k]);
      values(arrived) = deviance_.value(landed, trials(arrived, all));
    }
    Rows moved, near;
    RowMatrix steps(trials.rows(), trials.cols()), before(trials.rows(), trials.cols());
    for (Index k = 0; k < trials.rows(); ++k) {
      Fit& fit = fits[rows[k]];
      const double gain = fit.deviance - values[k];
      // Creeping up to an edge alternates refused and tiny steps, so only a real gain clears it.
      if (gain > 1e-3 || fit.damping < 1e-3) fit.obstacle.resize(0);
      if (std::isinf(values[k])) fit.obstacle = trials.row(k);
      fit.adapt_damping(gain / hopes[k]);
      if (!(gain > 0)) continue;
      if (gain < 0.1) {
        near.push_back(k);
        steps.row(k) = trials.row(k) - fit.x.transpose();
        before.row(k) = fit.lagrangian_gradient();
      }
      fit.x = trials.row(k), fit.deviance = values[k];
      moved.push_back(rows[k]);
    }
    differentiate(moved);
    for (const Index k : near) {
      Fit& fit = fits[rows[k]];
      step_ = fit.lagrangian_gradient() - before.row(k).transpose();
      fit.correct_curvature(steps.row(k), step_);
    }
  }

  lsq::Polyhedron space_;
  Deviance deviance_;
  std::optional<Slice> slice_;
  Quadratic quadratic_;
  Matrix metric_;
  Vector step_;
};

}  // namespace optinfer::fitting
