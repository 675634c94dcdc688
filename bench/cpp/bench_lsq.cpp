// Times the least-squares core on the 40x80 unfolding problem, and checks its answers.
#include <chrono>
#include <cstdio>

#include "../../tests/cpp/unfolding.hpp"
#include "optinfer/lsq/batch.hpp"

using namespace optinfer;

template <class Job>
void report(const char* name, Index count, Job&& job) {
  double least = kInfinity;
  for (int repeat = 0; repeat < 7; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    job();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    least = std::min(least, took.count());
  }
  std::printf("%-28s %7.2f µs\n", name, least / static_cast<double>(count) * 1e6);
}

int main() {
  const Index n = 2000;
  const Unfolding problem;
  const lsq::GaussianModel model(problem.K, problem.space);
  const RowMatrix Y = problem.simulate(n), H = problem.h.transpose();
  const Vector mu = Vector::Constant(n, problem.h.dot(problem.truth));
  const RowMatrix levels = RowMatrix::Ones(n, 2);

  lsq::Extremes ends;
  report("fit", n, [&] { lsq::fit(model, Y); });
  report("LLR", n, [&] { lsq::profile(model, Y, problem.h, mu); });
  report("LLR, 2 threads", n, [&] { lsq::profile(model, Y, problem.h, mu, false, {2}); });
  report("interval", n, [&] { ends = lsq::extremes(model, Y, H, levels, true); });

  const Vector at_ends = lsq::profile(model, Y, problem.h, ends.values.col(1)).llr;
  const double error = (at_ends.array() - 1).abs().maxCoeff();
  std::printf("%.1f pivots an interval; LLR at the endpoints off by %.1e\n",
              ends.iterations.cast<double>().mean(), error);
  return error < 1e-8 ? 0 : 1;
}
