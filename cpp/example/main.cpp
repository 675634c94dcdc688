// The profile-likelihood (OSB) interval of x1 + x2, from y = x + noise with x >= 0.
#include <cmath>
#include <cstdio>
#include <optinfer/lsq/batch.hpp>

int main() {
  using namespace optinfer;
  // K and y are in units of the noise.
  const RowMatrix K = RowMatrix::Identity(2, 2), y{{3.0, -0.5}}, h{{1.0, 1.0}};
  const lsq::GaussianModel model(K, {Vector::Zero(2), Vector::Constant(2, kInfinity)});

  // The LLR allowed at the low and the high end: 1 for 68%.
  const RowMatrix thresholds{{1.0, 1.0}};
  const RowMatrix ends = lsq::extremes(model, y, h, thresholds, /*relative=*/true).values;
  std::printf("x1 + x2 lies in [%.4f, %.4f]\n", ends(0, 0), ends(0, 1));

  const double error = std::abs(ends(0, 0) - 2) + std::abs(ends(0, 1) - (2.5 + std::sqrt(2.5)));
  return error < 1e-9 ? 0 : 1;
}
