// Times Gram assembly and the dense and sparse Cholesky factors, and checks each answer.
#include <chrono>
#include <cstdio>

#include "optinfer/kernels/sparse.hpp"

using namespace optinfer;
using namespace optinfer::kernels;

namespace {

Kernel matern(double nu, Index d, double length_scale) {
  Kernel kernel{Family::kMatern, nu, 0, std::vector<Index>(d), Vector::Constant(1, length_scale)};
  std::iota(kernel.dims.begin(), kernel.dims.end(), 0);
  return kernel;
}

double best_milliseconds(int repeats, const std::function<void()>& job) {
  double best = kInfinity;
  while (repeats--) {
    const auto start = std::chrono::steady_clock::now();
    job();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

}  // namespace

int main() {
  constexpr Index n = 4000;
  bool right = true;
  Matrix matrix = Matrix::Zero(n, n);
  std::puts("| job | threads | ms |\n|---|---|---|");
  for (const Index d : {128, 3}) {
    const auto set = Measurements::values_at(Matrix::Random(n, d));
    const Kernel kernel = matern(2.5, d, std::sqrt(d));
    for (const int workers : {1, 2}) {
      const double time = best_milliseconds(5, [&] { gram(kernel, set, matrix, {workers}); });
      std::printf("| Matérn 5/2 Gram, 4000 x %td | %d | %.1f |\n", d, workers, time);
      for (Index i = 0; i < n; ++i) {
        const double t = std::sqrt(5.0 / d) * (set.points.row(i) - set.points.row(n / 2)).norm();
        right &= std::abs(matrix(i, n / 2) - (1 + t + t * t / 3) * std::exp(-t)) < 1e-13;
      }
    }
  }

  const Vector last = matrix.col(n - 1);
  const double time = best_milliseconds(1, [&] { cholesky(matrix, Vector::Zero(n), 1e-10, 1e-4); });
  std::printf("| Cholesky without a BLAS, 4000 | 1 | %.0f |\n", time);
  const Vector rebuilt = matrix.triangularView<Eigen::Lower>() * matrix.row(n - 1).transpose();
  right &= (rebuilt - last).cwiseAbs().maxCoeff() < 2e-10;

  for (const Index size : {10'000, 100'000}) {
    const RowMatrix points = RowMatrix::Random(size, 2);
    SparseFactor factor;
    const double elapsed = best_milliseconds(1, [&] {
      const RowMatrix ordered = points(maximin_order(points), Eigen::placeholders::all);
      factor = sparse_cholesky(matern(1.5, 2, 0.3), Measurements::values_at(ordered), ordered, {});
    });
    std::printf("| sparse Cholesky, %td x 2 | 1 | %.0f |\n", size, elapsed);
    const SparseView view{factor.starts, factor.rows, factor.values};
    right &= std::abs(view.multiply(Vector::Unit(size, size - 1))[size - 1] - 1) < 1e-2;
  }
  if (!right) std::fputs("a result is wrong\n", stderr);
  return right ? 0 : 1;
}
