// Batches of Gaussian fits: each goes to the quick solver first, and to the careful one if that
// cannot vouch for its answer.
#pragma once

#include "optinfer/lsq/quick.hpp"
#include "optinfer/lsq/relaxation.hpp"

namespace optinfer::lsq {

// A Gaussian model with the one functional that a batch slices, and a typical value of it.
struct HybridModel {
  class Fitter;

  // Whether n observations repay the sweeping of a start.
  static bool suits(const Problem& problem, Index n) {
    const Index m = problem.K.rows(), p = problem.K.cols();
    return p <= kMaxWidth && n >= 8 && n * m >= 4 * p;
  }

  const Problem& problem() const { return model.problem(); }

  const GaussianModel& model;
  Vector h;
  double mu;
};

// One thread's work space, for one start. Call fit, then slice at most once.
class HybridModel::Fitter {
  GaussianModel::Fitter careful_;

 public:
  struct Start {
    WarmStart warm;
    std::optional<Relaxation> relaxation = {};  // if there are constraint rows
    std::optional<SweptStart> swept = {};
  };

  explicit Fitter(const HybridModel& model)
      : careful_(model.model),
        solver(careful_.solver),
        model_(model),
        y_(model.problem().K.rows()),
        point_(model.h.size()) {}

  ActiveSet& solver;

  std::optional<Start> start_for(const RowMatrixView& Y) {
    auto warm = careful_.start_for(Y);
    if (!warm) return {};
    Start start{std::move(*warm)};
    const Problem& problem = model_.problem();
    if (problem.space.rows.rows() == 0) {
      start.swept.emplace(problem, start.warm, model_.h);
    } else {
      const Relaxation& relaxation = start.relaxation.emplace(problem, careful_.point());
      const RowMatrix basis = relaxation.basis();
      const GaussianModel relaxed(problem.K * basis, relaxation.box);
      GaussianModel::Fitter fitter(relaxed);
      fitter.solver.worker = solver.worker;
      if (!(warm = fitter.start_for(Y))) return start;
      start.swept.emplace(relaxed.problem(), *warm, basis.transpose() * model_.h);
    }
    // On some problems, such as those with duplicate columns, trying would only waste time.
    const auto succeeds = [&](Index i) {
      return fit_quickly(Y.row(i), start) && slice_quickly(model_.mu);
    };
    if (!succeeds(0) && !succeeds(1) && !succeeds(2)) start.swept.reset();
    quick_.reset();
    return start;
  }

  Outcome fit(const VectorView& y, const Start* start = nullptr) {
    is_quick_ = start && start->swept && fit_quickly(y, *start);
    return is_quick_ ? Outcome::kSolved : careful_.fit(y, start ? &start->warm : nullptr);
  }

  Outcome slice(const VectorView& h, double mu) {
    if (is_quick_) {
      if ((is_quick_ = slice_quickly(mu))) return Outcome::kSolved;
      if (careful_.fit(y_, &start_->warm) != Outcome::kSolved) return Outcome::kFailed;
    }
    return careful_.slice(h, mu);
  }

  double deviance() const { return is_quick_ ? quick_->deviance : careful_.deviance(); }
  double slope() { return is_quick_ ? -2 * quick_->multiplier : careful_.slope(); }
  const Vector& point() { return is_quick_ ? point_ : careful_.point(); }

 private:
  bool fit_quickly(const VectorView& y, const Start& start) {
    if (!quick_) {
      start_ = &start;
      quick_.emplace(*start.swept);
      if (start.relaxation) variables_.resize(start.relaxation->width());
    }
    quick_->worker = solver.worker;
    y_ = y;
    return quick_->fit(y) && take_point();
  }

  bool slice_quickly(double mu) { return quick_->slice(mu) && take_point(); }

  // Returns whether the point meets the limits that the quick solver was not told of.
  bool take_point() {
    point_ = quick_->point();
    if (!start_->relaxation) return true;
    const bool allowed = start_->relaxation->expand(point_, variables_);
    point_ = variables_.head(point_.size());
    return allowed;
  }

  const HybridModel& model_;
  const Start* start_ = nullptr;
  std::optional<QuickSolver> quick_;
  bool is_quick_ = false;
  Vector y_, point_;
  Row variables_;
};

}  // namespace optinfer::lsq
