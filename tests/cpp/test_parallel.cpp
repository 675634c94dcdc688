#include <stdexcept>

#include "check.hpp"
#include "optinfer/parallel.hpp"
#include "optinfer/random.hpp"

using namespace optinfer;

template <class Error, class Body>
bool throws(const Execution& execution, Body body) {
  try {
    parallel_for(8, 1, execution, body);
  } catch (const Error&) {
    return true;
  }
  return false;
}

int main() {
  std::vector<int> visits(1001, 0);
  parallel_for(1001, 7, {3}, [&](Index i, Worker&) { ++visits[i]; });
  CHECK(std::ranges::count(visits, 1) == 1001);

  CHECK(throws<std::domain_error>({3}, [](Index i, Worker&) {
    if (i == 5) throw std::domain_error("item 5");
  }));
  CHECK(throws<Cancelled>({2, [] { return true; }}, [](Index, Worker& worker) {
    for (;;) worker.checkpoint();
  }));

  Random random(1, 2);
  Eigen::ArrayXd draws(200000);
  for (double& draw : draws) draw = random.normal();
  CHECK_NEAR(draws.mean(), 0.0, 0.01);
  CHECK_NEAR(draws.square().mean(), 1.0, 0.015);
  CHECK_NEAR(draws.pow(4).mean(), 3.0, 0.1);
}
