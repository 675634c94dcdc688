// Eigen aborts on any allocation while it is forbidden.
#undef NDEBUG
#define EIGEN_RUNTIME_NO_MALLOC

#include "check.hpp"
#include "optinfer/lsq/batch.hpp"
#include "optinfer/lsq/poisson.hpp"
#include "unfolding.hpp"

using namespace optinfer;
using lsq::Outcome;

namespace {

// With K = I the fit clips the data, and the endpoints of a sum have a closed form.
void test_closed_form() {
  const lsq::GaussianModel model(RowMatrix::Identity(2, 2),
                                 {Vector::Zero(2), Vector::Constant(2, kInfinity)});
  const RowMatrix y{{3.0, -1.0}}, H{{1.0, 0.0}, {0.0, 1.0}};
  const auto ends = lsq::extremes(model, y, H, RowMatrix::Constant(1, 4, 3.0), true);
  CHECK_NEAR(ends.deviance[0], 1.0, 1e-14);
  CHECK_NEAR(ends.values(0, 0), 3 - std::sqrt(3.0), 1e-14);
  CHECK(ends.values(0, 2) == 0);
  CHECK_NEAR(ends.values(0, 3), 1.0, 1e-14);
}

// The optimality conditions, checked from the problem alone.
void test_multipliers(Index n, double tolerance) {
  const Unfolding problem;
  const lsq::GaussianModel model(problem.K, problem.space);
  const RowMatrix Y = problem.simulate(n);
  const Vector mu = Vector::Constant(n, 4500);
  const auto one = lsq::profile(model, Y, problem.h, mu, true);
  for (Index i = 0; i < Y.rows(); ++i) {
    const Vector x = one.slice_points.row(i);
    const Vector gradient = 2 * problem.K.transpose() * (problem.K * x - Y.row(i).transpose()) -
                            one.slope[i] * problem.h;
    CHECK(x.minCoeff() >= 0 && gradient.minCoeff() > -1e-9);
    CHECK_NEAR(gradient.dot(x), 0.0, tolerance);
    CHECK_NEAR(problem.h.dot(x), 4500.0, 1e-8);
  }
  CHECK(lsq::profile(model, Y, problem.h, mu, false, {3}).llr == one.llr);
}

// The quick solver must vouch for nearly all of an ordinary batch, and agree with the careful one.
void test_quick_solver(const lsq::Polyhedron& space, double mu) {
  const Unfolding problem;
  const lsq::GaussianModel model(problem.K, space);
  const RowMatrix Y = problem.simulate(100);
  lsq::GaussianModel::Fitter careful(model);
  const lsq::SweptStart start(model.problem(), *careful.start_for(Y), problem.h);
  lsq::QuickSolver quick(start);
  int vouched = 0;
  Eigen::internal::set_is_malloc_allowed(false);
  for (Index i = 0; i < Y.rows(); ++i) {
    careful.fit(Y.row(i));
    if (!quick.fit(Y.row(i))) continue;
    CHECK_NEAR(quick.deviance, careful.deviance(), 1e-12 * (1 + quick.deviance));
    careful.slice(problem.h, mu);
    if (!quick.slice(mu)) continue;
    CHECK_NEAR(quick.deviance, careful.deviance(), 1e-12 * (1 + quick.deviance));
    ++vouched;
  }
  CHECK(quick.fit(Y.row(0)) && !quick.slice(-1));
  Eigen::internal::set_is_malloc_allowed(true);
  CHECK(vouched >= 90);
}

// In the coordinates of its differences a falling spectrum has bounds only, and loses no limit.
void test_relaxation(const lsq::Polyhedron& falling) {
  const Unfolding problem;
  const lsq::GaussianModel model(problem.K, falling);
  const lsq::Relaxation relaxation(model.problem(), problem.truth);
  lsq::Row values(relaxation.width());
  for (Index j = 0; j < 80; ++j) CHECK(relaxation.expand(Vector::Unit(80, j), values));
  CHECK(relaxation.box.lower.isZero() && !relaxation.expand(-Vector::Unit(80, 3), values));

  const RowMatrix Y = problem.simulate(20);
  const auto batch = lsq::profile(model, Y, problem.h, Vector::Constant(20, 300));
  for (Index i = 0; i < Y.rows(); ++i) {
    const auto alone = lsq::profile(model, Y.row(i), problem.h, Vector::Constant(1, 300));
    CHECK_NEAR(batch.llr[i], alone.llr[0], 1e-11 * alone.deviance[0]);
  }
}

template <class Model>
void test_no_allocation(const Model& model, const RowMatrix& Y, const Vector& h, double mu) {
  typename Model::Fitter fitter(model);
  const auto start = fitter.start_for(Y);
  Eigen::internal::set_is_malloc_allowed(false);
  for (Index i = 0; i < Y.rows(); ++i) {
    CHECK(fitter.fit(Y.row(i), &*start) == Outcome::kSolved);
    CHECK(fitter.slice(h, mu) == Outcome::kSolved);
  }
  Eigen::internal::set_is_malloc_allowed(true);
}

}  // namespace

int main() {
  test_closed_form();
  test_multipliers(7, 1e-8);
  // Large batches go to the quick solver, whose points have the square root of its LLRs' error.
  test_multipliers(40, 1e-6);

  const Unfolding problem;
  test_quick_solver(problem.space, 3000);
  test_quick_solver(problem.space, 0);
  test_quick_solver({Vector::Zero(80), Vector::Constant(80, 600)}, 4500);

  const RowMatrix Y = problem.simulate(5);
  lsq::Polyhedron falling = problem.space;
  falling.rows = RowMatrix::Identity(79, 80);
  falling.rows.diagonal(1).setConstant(-1);
  falling.row_lower = Vector::Zero(79);
  falling.row_upper = Vector::Constant(79, kInfinity);
  test_relaxation(falling);
  test_no_allocation(lsq::GaussianModel(problem.K, problem.space), Y, problem.h, 3000);
  test_no_allocation(lsq::GaussianModel(problem.K, falling), Y, problem.h, 300);
  const RowMatrix counts = (Y.array().max(0) / 3).round();
  test_no_allocation(lsq::PoissonModel(problem.response, Vector::Zero(40), problem.space), counts,
                     problem.h, 30);
}
