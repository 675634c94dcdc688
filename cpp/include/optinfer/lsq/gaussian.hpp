// Fits of the linear Gaussian model y = K x + noise, with independent noise of variance one.
#pragma once

#include <memory>
#include <optional>

#include "optinfer/lsq/active_set.hpp"

namespace optinfer::lsq {

// A solved tableau with its rotation. Similar data start from a copy of it.
struct WarmStart {
  WarmStart(const Problem& problem, const Tableau& solved) : tableau(problem) {
    Tableau rotating(problem, true);
    rotating.data = solved.data;
    rotating.rebuild(solved);
    tableau.assign(rotating);
    rotation = rotating.rotation();
    fitted = problem.K * tableau.point();
  }

  Tableau tableau;
  Matrix rotation;
  Vector fitted;
};

// A problem with a feasible point. It never changes, so threads can share it.
class GaussianModel {
 public:
  class Fitter;

  // Throws std::domain_error if no point meets the constraints.
  GaussianModel(RowMatrix K, Polyhedron space)
      : problem_(std::make_unique<Problem>(without_dust(std::move(K)), std::move(space))),
        cold_(feasible_tableau(*problem_)),
        cold_fitted_(problem_->K * cold_.point()) {}

  const Problem& problem() const { return *problem_; }
  const Tableau& feasible() const { return cold_; }

 private:
  // Entries far below rounding change nothing, but their products are slow denormal numbers.
  static RowMatrix without_dust(RowMatrix K) {
    if (K.rows() == 0) return K;
    const Eigen::RowVectorXd floor = (1e-40 * K.cwiseAbs().colwise().maxCoeff()).cwiseMax(1e-130);
    for (auto row : K.rowwise()) row = (row.array().abs() < floor.array()).select(0, row);
    return K;
  }

  static Tableau feasible_tableau(const Problem& problem) {
    ActiveSet solver(problem);
    const Outcome outcome = solver.impose_rows(problem.space);
    if (outcome == Outcome::kEdge) throw std::domain_error("no point meets all the constraints");
    if (outcome != Outcome::kSolved) throw std::runtime_error("no feasible point was found");
    // With no free column the tableau is not rotated, and takes new data as they are.
    solver.tableau.rebuild();
    return solver.tableau;
  }

  std::unique_ptr<Problem> problem_;
  Tableau cold_;
  Vector cold_fitted_;
};

// One thread's work space. Call fit, then at most one of slice and extreme.
class GaussianModel::Fitter {
 public:
  using Start = WarmStart;

  explicit Fitter(const GaussianModel& model)
      : solver(model.problem()), model_(model), difference_(model.problem().K.rows()) {}

  ActiveSet solver;

  // The columns that clearly matter for the average observation are the best guess for each one.
  std::optional<Start> start_for(const RowMatrixView& Y) {
    const Vector average = Y.topRows(std::min<Index>(Y.rows(), 64)).colwise().mean();
    if (fit(average, nullptr, 1) != Outcome::kSolved) return {};
    return Start(model_.problem(), solver.tableau);
  }

  Outcome fit(const VectorView& y, const Start* warm = nullptr, double least_gain = 0) {
    Tableau& tableau = solver.tableau;
    // A start far from the data would also cost accuracy.
    if (warm && (y - warm->fitted).squaredNorm() < 4 * (y - model_.cold_fitted_).squaredNorm()) {
      tableau.assign(warm->tableau);
      difference_ = y - warm->fitted;
      tableau.factor.residual.noalias() = warm->rotation * difference_;
    } else {
      tableau.assign(model_.cold_);
      tableau.factor.residual = y - model_.cold_fitted_;
    }
    tableau.data = y;
    return solver.fit(least_gain);
  }

  Outcome slice(const VectorView& h, double mu) {
    solver.tableau.set_functional(h);
    return solver.slice(mu);
  }

  Outcome extreme(const VectorView& h, double sign, double level) {
    solver.tableau.set_functional(h);
    return solver.extreme(sign, level);
  }

  double deviance() const { return solver.tableau.objective(); }
  double slope() { return solver.slope(); }
  const Vector& point() { return solver.tableau.point(); }

 private:
  const GaussianModel& model_;
  Vector difference_;
};

}  // namespace optinfer::lsq
