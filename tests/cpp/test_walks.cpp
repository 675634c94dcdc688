#include "check.hpp"
#include "optinfer/sampling/hit_and_run.hpp"
#include "optinfer/sampling/vaidya.hpp"

using namespace optinfer;
using namespace optinfer::sampling;

// On the triangle x, y >= 0, x + y <= 1, each coordinate has mean 1/3 and mean square 1/6.
template <class Walk>
void check_triangle(const typename Walk::Problem& problem) {
  const RowMatrix starts = RowMatrix::Constant(4, 2, 0.25);
  const Schedule schedule{.n_kept = 20000, .thin = 5, .seed = 1};
  const Chains chains = run_chains<Walk>(problem, starts, schedule, {.workers = 2});
  CHECK_NEAR(chains.points.mean(), 1.0 / 3, 0.01);
  CHECK_NEAR(chains.points.cwiseAbs2().mean(), 1.0 / 6, 0.01);
  CHECK(chains.points == run_chains<Walk>(problem, starts, schedule).points);
}

int main() {
  const RowMatrix A{{-1, 0}, {0, -1}, {1, 1}};
  const Vector b{{0, 0, 1}};
  check_triangle<VaidyaWalk>({A, b, Frame::identity(2), 1.0, true});
  check_triangle<HitAndRun>({A, b, Frame::identity(2)});
}
