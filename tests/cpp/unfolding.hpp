// A 40x80 unfolding problem with unit noise, by the midpoint rule.
#pragma once

#include <cmath>

#include "optinfer/lsq/problem.hpp"
#include "optinfer/random.hpp"

namespace optinfer {

struct Unfolding {
  explicit Unfolding(double events = 1e4) : response(40, 80), truth(80), h(Vector::Zero(80)) {
    const auto normal_cdf = [](double z) { return std::erfc(-z / std::sqrt(2.0)) / 2; };
    for (int j = 0; j < 80; ++j) {
      const double t = -7 + 0.175 * (j + 0.5);
      const auto peak = [&](double at) { return 0.0698 * std::exp(-(t - at) * (t - at) / 2); };
      truth[j] = events * (0.3 * peak(-2) + 0.7 * peak(2));
      for (int i = 0; i < 40; ++i) {
        const double z = std::abs((-7 + 0.35 * (i + 0.5) - t) / 0.35);
        response(i, j) = normal_cdf(0.5 - z) - normal_cdf(-0.5 - z);
      }
    }
    K = (response * truth).cwiseSqrt().cwiseInverse().asDiagonal() * response;
    h.segment(48, 8).setOnes();
  }

  RowMatrix simulate(Index n) const {
    Random random(1);
    RowMatrix Y = (K * truth).transpose().replicate(n, 1);
    for (double& y : Y.reshaped()) y += random.normal();
    return Y;
  }

  RowMatrix response, K;
  Vector truth, h;
  lsq::Polyhedron space{Vector::Zero(80), Vector::Constant(80, kInfinity)};
};

}  // namespace optinfer
