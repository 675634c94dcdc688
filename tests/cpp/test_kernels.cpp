#include <Eigen/Cholesky>

#include "check.hpp"
#include "optinfer/kernels/gradients.hpp"
#include "optinfer/kernels/sparse.hpp"

using namespace optinfer;
using namespace optinfer::kernels;

// Sizes on both sides of every block, against Eigen's own routines.
static void test_dense_algebra() {
  for (const Index n : {1, 2, 7, 8, 9, 17, 33, 49, 130, 530}) {
    const Matrix root = Matrix::Random(n, n + 3), rows = Matrix::Random(n % 7 * 45 + 1, n);
    Matrix square(n, n);
    multiply({2, root, root, true}, square, false);
    CHECK(square.isApprox(2 * root * root.transpose(), 1e-13));
    square.diagonal().array() += 1;
    Matrix factor = square, solved = rows;
    CHECK(cholesky(factor, Vector::Zero(n), 0, 0) == 0);
    CHECK(factor.row(0).tail(n - 1) == square.row(0).tail(n - 1));
    solve_rows(factor, solved, false);
    solve_rows(factor, solved, true);
    CHECK((solved * square).isApprox(rows, 1e-11));
    const Matrix inverse = square.llt().solve(Matrix::Identity(n, n));
    const Index size = std::min<Index>(n, 2);
    const RowMatrix blocks = inverse_blocks(factor, {0, n - size}, size);
    CHECK(
        blocks.row(1).reshaped(size, size).isApprox(inverse.bottomRightCorner(size, size), 1e-11));
  }
}

static void test_wide_points() {
  const auto set = Measurements::values_at(Matrix::Random(531, 13));
  Kernel kernel{Family::kGaussian, 1, 0, std::vector<Index>(13), Vector::Ones(1)};
  std::iota(kernel.dims.begin(), kernel.dims.end(), 0);
  Matrix matrix(531, 531);
  gram(kernel, set, matrix, {3});
  for (Index i = 0; i < set.size(); ++i) {
    const double square = (set.points.row(i) - set.points.row(300)).squaredNorm();
    CHECK_NEAR(matrix(i, 300), std::exp(-square / 2), 1e-14);
  }
  for (const Index columns : {1, 3, 35}) {
    const RowMatrix weights = RowMatrix::Random(531, columns);
    CHECK(gram_times(kernel, set, set, weights, {3}).isApprox(matrix * weights, 1e-13));
  }
}

int main() {
  test_dense_algebra();
  test_wide_points();

  // More than one tile, on several threads.
  const Index n = 600;
  const Matrix points = Matrix::Random(n, 2);
  const Kernel along{Family::kGaussian, 1, 0, {0}, Vector::Ones(1)};
  const Kernel across{Family::kGaussian, 1, 0, {1}, Vector::Ones(1)};
  const Kernel product{.family = Family::kProduct, .parts = {along, across}};
  const auto values = Measurements::values_at(points);
  const Measurements laplacians{points, Vector::Zero(n), {}, Matrix::Ones(n, 2)};
  Matrix matrix(n, n);
  gram(product, laplacians, matrix, {3});
  for (Index i = 0; i < n; ++i) {
    const double s = (points.row(i) - points.row(200)).squaredNorm();
    CHECK_NEAR(matrix(i, 200), (s * s - 8 * s + 8) * std::exp(-s / 2), 1e-12);
  }

  gram(product, values, matrix, {3});
  const Matrix gradient = point_gradient(product, points, values, Vector::Unit(n, 7), {3});
  CHECK_NEAR(gradient(500, 1), (points(7, 1) - points(500, 1)) * matrix(500, 7), 1e-14);

  const Matrix original = matrix;
  const double nugget = cholesky(matrix, Vector::Zero(n), 0, 1e-4);
  CHECK(nugget > 0);
  CHECK_NEAR(matrix.row(300).head(100).dot(matrix.row(99).head(100)), original(300, 99), 1e-13);

  // On a line the exponential kernel is Markov, so two neighbours on the left are exact.
  const Matrix line = Vector::LinSpaced(n, 0, 5.99);
  const Kernel exponential{Family::kMatern, 0.5, 0, {0}, Vector::Ones(1)};
  const auto factor =
      sparse_cholesky(exponential, Measurements::values_at(line), line, {2, 0}, {3});
  const SparseView view{factor.starts, factor.rows, factor.values};
  CHECK_NEAR(view.multiply(Vector::Unit(n, 100))[400], std::exp(-3), 1e-10);
}
