// Batches of Gaussian fits: each goes to the quick solver first, and to the careful one if that
// cannot vouch for its answer.
#pragma once

#include "optinfer/lsq/quick.hpp"

namespace optinfer::lsq {

// A Gaussian model with the one functional that a batch slices, and a typical value of it.
struct HybridModel {
  class Fitter;

  // Whether n observations repay the sweeping of a start.
  static bool suits(const Problem& problem, Index n) {
    const Index m = problem.K.rows(), p = problem.K.cols();
    return problem.space.rows.rows() == 0 && p <= kMaxWidth && n >= 8 && n * m >= 4 * p;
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
    std::optional<SweptStart> swept;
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
    SweptStart swept(model_.problem(), *warm, model_.h);
    // On some problems, such as those with duplicate columns, trying would only waste time.
    QuickSolver trial(swept);
    trial.worker = solver.worker;
    const auto succeeds = [&](Index i) { return trial.fit(Y.row(i)) && trial.slice(model_.mu); };
    if (!succeeds(0) && !succeeds(1)) return Start{std::move(*warm), {}};
    return Start{std::move(*warm), std::move(swept)};
  }

  Outcome fit(const VectorView& y, const Start* start = nullptr) {
    warm_ = start ? &start->warm : nullptr;
    if (start && start->swept) {
      if (!quick_) quick_.emplace(*start->swept);
      quick_->worker = solver.worker;
      y_ = y;
      if ((is_quick_ = quick_->fit(y))) return Outcome::kSolved;
    }
    return careful_.fit(y, warm_);
  }

  Outcome slice(const VectorView& h, double mu) {
    if (is_quick_) {
      if ((is_quick_ = quick_->slice(mu))) return Outcome::kSolved;
      if (careful_.fit(y_, warm_) != Outcome::kSolved) return Outcome::kFailed;
    }
    return careful_.slice(h, mu);
  }

  double deviance() const { return is_quick_ ? quick_->deviance : careful_.deviance(); }
  double slope() { return is_quick_ ? -2 * quick_->multiplier : careful_.slope(); }
  const Vector& point() { return is_quick_ ? point_ = quick_->point() : careful_.point(); }

 private:
  const HybridModel& model_;
  std::optional<QuickSolver> quick_;
  const WarmStart* warm_ = nullptr;
  bool is_quick_ = false;
  Vector y_, point_;
};

}  // namespace optinfer::lsq
