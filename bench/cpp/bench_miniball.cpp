// Times the enclosing ball on one thread, with both methods where Welzl's is practical.
#include <chrono>
#include <cstdio>
#include <random>

#include "optinfer/geometry/miniball.hpp"

using namespace optinfer;
using geometry::BallMethod;

namespace {

RowMatrix make_points(Index n, Index d, bool shell) {
  std::mt19937_64 engine(1);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> radius(1 - 1e-6, 1 + 1e-6);
  RowMatrix points = RowMatrix::NullaryExpr(n, d, [&] { return normal(engine); });
  for (Index i = 0; shell && i < n; ++i) points.row(i) *= radius(engine) / points.row(i).norm();
  return points;
}

// The ball must enclose the points, and its measure must have the squared radius as variance.
bool is_smallest(const RowMatrix& points, const geometry::Ball& ball) {
  const Vector squares = (points.rowwise() - ball.center.transpose()).rowwise().squaredNorm();
  const RowMatrix support = points(ball.support, Eigen::placeholders::all);
  const Eigen::RowVectorXd mean = ball.weights.transpose() * support;
  const double variance = ball.weights.dot((support.rowwise() - mean).rowwise().squaredNorm());
  const double square = ball.radius * ball.radius;
  return squares.maxCoeff() <= square * (1 + 2e-12) && square <= variance * (1 + 2e-12);
}

double milliseconds(const RowMatrix& points, BallMethod method) {
  double best = kInfinity;
  for (double total = 0; total < 100;) {
    const auto start = std::chrono::steady_clock::now();
    geometry::miniball(points, method);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
    total += time.count();
  }
  return is_smallest(points, geometry::miniball(points, method)) ? best : kNaN;
}

}  // namespace

int main() {
  std::puts("| points | n | d | active set, ms | Welzl, ms |\n|---|---|---|---|---|");
  const Index shapes[][2] = {{1000, 2},     {1000, 3},    {1000, 5},  {1'000'000, 3},
                             {100'000, 10}, {10'000, 50}, {2000, 200}};
  for (const bool shell : {false, true}) {
    for (const auto& [n, d] : shapes) {
      const RowMatrix points = make_points(n, d, shell);
      const double dual = milliseconds(points, BallMethod::active_set);
      const double welzl = d <= 10 ? milliseconds(points, BallMethod::welzl) : 0;
      if (std::isnan(dual + welzl)) return std::puts("wrong ball"), 1;
      std::printf("| %s | %td | %td | %.3g | ", shell ? "shell" : "Gaussian", n, d, dual);
      std::printf(d <= 10 ? "%.3g |\n" : "|\n", welzl);
    }
  }
}
