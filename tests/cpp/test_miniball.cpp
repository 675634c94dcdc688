#include <stdexcept>

#include "check.hpp"
#include "optinfer/geometry/miniball.hpp"

using namespace optinfer;
using geometry::BallMethod;

int main() {
  // A right triangle's ball rests on its hypotenuse. The third column is not part of the view.
  RowMatrix table(4, 3);
  table << 0, 0, 99, 6, 0, -99, 0, 8, kNaN, 1, 1, 0;
  for (const BallMethod method : {BallMethod::welzl, BallMethod::active_set}) {
    const geometry::Ball ball = geometry::miniball(table.leftCols(2), method);
    CHECK_NEAR(ball.radius, 5, 1e-14);
    CHECK_NEAR((ball.center - Eigen::Vector2d(3, 4)).norm(), 0, 1e-14);
    CHECK_NEAR(ball.weights.sum(), 1, 1e-15);
  }

  bool refused = false;
  try {
    geometry::miniball(table);
  } catch (const std::invalid_argument&) {
    refused = true;
  }
  CHECK(refused);
}
