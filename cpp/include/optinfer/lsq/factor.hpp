// An updatable QR factorization that keeps the whole rotated matrix Q'K and the residual Q'r.
//
// Columns stay in place. The `free` ones, taken in their order, form the triangle R in the first
// rows; the rows below hold the part of every other column that the free ones cannot explain.
// Only orthogonal maps touch it, so it stays accurate at any condition number.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "optinfer/lsq/rows.hpp"

namespace optinfer::lsq {

// Stops the compiler from vectorising a loop over rows, whose gathers cost more than they save.
inline void keep_scalar([[maybe_unused]] const double*& row) {
#ifdef __GNUC__
  asm("" : "+r"(row));
#endif
}

class Factor {
 public:
  Factor(Index max_rows, Index columns)
      : matrix(RowMatrix::Zero(max_rows, padded(columns))),
        residual(Vector::Zero(max_rows)),
        rows(max_rows),
        products(Vector::Zero(padded(columns))),
        squares(products),
        free_(max_rows + 1),
        inverse_diagonal_(max_rows + 1),
        scratch_(std::max(max_rows, padded(columns))) {}

  RowMatrix matrix;
  Vector residual;
  Index rows;
  // The lower part of each column times the residual, and times itself. add and drop update them,
  // with cancellation; whatever else changes the lower rows must clear `correlated`.
  Vector products, squares;
  bool correlated = false;

  Index rank() const { return rank_; }
  Index free_column(Index position) const { return free_[position]; }
  void clear() { rank_ = 0, correlated = false; }

  // Takes the state of a factor that may have more columns.
  void assign(const Factor& other) {
    matrix = other.matrix.leftCols(matrix.cols());
    residual = other.residual;
    rows = other.rows;
    rank_ = other.rank_;
    correlated = false;
    free_ = other.free_;
    inverse_diagonal_ = other.inverse_diagonal_;
  }

  // The parts of the residual and of a column that the free columns cannot explain.
  auto lower_residual() { return residual.segment(rank_, rows - rank_); }
  auto lower_part(Index column) { return matrix.col(column).segment(rank_, rows - rank_); }

  // Computes `products` and `squares` afresh.
  void correlate() {
    const Index stride = matrix.cols();
    for (Index j = 0; j < stride; j += kStrip) {
      Strip product = zero_strip(), square = zero_strip();
      const double* row = matrix.data() + rank_ * stride + j;
      for (Index i = rank_; i < rows; ++i, row += stride) {
        product += residual[i] * strip(row);
        square += strip(row).square();
      }
      strip(&products[j]) = product;
      strip(&squares[j]) = square;
    }
    correlated = true;
  }

  // Frees `column` by one Householder reflection of the lower rows. Its lower part must not be 0.
  void add(Index column) {
    const Index stride = matrix.cols(), count = rows - rank_;
    double* const top = matrix.data() + rank_ * stride;
    double* const r = residual.data() + rank_;
    double* const v = scratch_.data();
    double square = 0, product = 0;
    for (Index i = 0; i < count; ++i) {
      v[i] = top[i * stride + column];
      square += v[i] * v[i];
      product += v[i] * r[i];
    }
    const double diagonal = -std::copysign(std::sqrt(square), v[0]);
    v[0] -= diagonal;
    const double scale = 1 / (diagonal * v[0]);
    reflect_rows(top, stride, v, count, scale);
    const double sum = (product - diagonal * r[0]) * scale;
    for (Index i = 0; i < count; ++i) r[i] += v[i] * sum;
    count_row(-1);
    free_[rank_] = column;
    inverse_diagonal_[rank_++] = 1 / diagonal;
  }

  // Removes the free column at `position`. Givens rotations carry its row down past the others.
  // The carried row is left unnormalised, so that no rotation waits for a square root.
  void drop(Index position) {
    const Index stride = matrix.cols();
    double* __restrict const carried = scratch_.data();
    double* __restrict row = matrix.data() + position * stride;
    for (Index j = 0; j < stride; j += kStrip) strip(carried + j) = strip(row + j);
    double carried_residual = residual[position];
    // Each rotation is worked out one step ahead, while the one before sweeps its row.
    Rotation next;
    if (position + 1 < rank_) {
      next = next.then(row[free_[position + 1]] * inverse_diagonal_[position + 1]);
    }
    for (Index i = position + 1; i < rank_; ++i, row += stride) {
      const double weight = next.weight, cosine = next.cosine, sine = next.sine;
      if (i + 1 < rank_) {
        const Index ahead = free_[i + 1];
        next =
            next.then((carried[ahead] - weight * row[stride + ahead]) * inverse_diagonal_[i + 1]);
      }
      for (Index j = 0; j < stride; j += kStrip) {
        for (Index l = j; l < j + kStrip; l += 4) {
          const Quad below = quad(row + stride + l), above = quad(carried + l);
          quad(carried + l) = above - weight * below;
          quad(row + l) = cosine * below + sine * above;
        }
      }
      residual[i - 1] = cosine * residual[i] + sine * carried_residual;
      carried_residual -= weight * residual[i];
      free_[i - 1] = free_[i];
      inverse_diagonal_[i - 1] = inverse_diagonal_[i] * cosine;
    }
    for (Index j = 0; j < stride; j += kStrip) strip(row + j) = next.shrink * strip(carried + j);
    residual[--rank_] = next.shrink * carried_residual;
    count_row(1);
  }

  // Makes the free column at `position` the first, so that only row 0 of it is not zero.
  void move_to_front(Index position) {
    const Index stride = matrix.cols(), column = free_[position];
    double below = matrix(position, column), square = below * below;
    for (Index i = position; i > 0; --i) {
      double* const row = matrix.data() + (i - 1) * stride;
      square += row[column] * row[column];
      const double norm = std::sqrt(square), cosine = row[column] / norm, sine = below / norm;
      for (Index j = 0; j < stride; j += 4) {
        const Quad upper = quad(row + j), lower = quad(row + stride + j);
        quad(row + j) = cosine * upper + sine * lower;
        quad(row + stride + j) = cosine * lower - sine * upper;
      }
      const double upper = residual[i - 1], lower = residual[i];
      residual[i - 1] = cosine * upper + sine * lower;
      residual[i] = cosine * lower - sine * upper;
      free_[i] = free_[i - 1];
      inverse_diagonal_[i] = -inverse_diagonal_[i - 1] / sine;
      below = norm;
    }
    free_[0] = column;
    inverse_diagonal_[0] = 1 / below;
  }

  // Overwrites the first rank() entries of `values` with R^-1 values.
  void solve(double* values) const {
    const Index stride = matrix.cols();
    const Index* const column = free_.data();
    const double* const inverse = inverse_diagonal_.data();
    // Four unknowns at a time, so that one pass over the rows above serves all of them.
    for (Index i = rank_; i > 0; i -= 4) {
      if (i < 4) {
        while (i-- > 0) {
          values[i] *= inverse[i];
          for (Index l = 0; l < i; ++l) values[l] -= matrix(l, column[i]) * values[i];
        }
        return;
      }
      const double* row = matrix.data() + (i - 2) * stride;
      const Index j3 = column[i - 1], j2 = column[i - 2], j1 = column[i - 3], j0 = column[i - 4];
      const double x3 = values[i - 1] *= inverse[i - 1];
      const double x2 = values[i - 2] = (values[i - 2] - row[j3] * x3) * inverse[i - 2];
      row -= stride;
      const double x1 = values[i - 3] =
          (values[i - 3] - row[j3] * x3 - row[j2] * x2) * inverse[i - 3];
      row -= stride;
      const double x0 = values[i - 4] =
          (values[i - 4] - row[j3] * x3 - row[j2] * x2 - row[j1] * x1) * inverse[i - 4];
      for (double* value = values + i - 4; value != values;) {
        row -= stride;
        --value;
        keep_scalar(row);
        *value = *value - row[j3] * x3 - row[j2] * x2 - row[j1] * x1 - row[j0] * x0;
      }
    }
  }

 private:
  // A rotation of the carried row, whose true entries are `shrink` times the stored ones, with the
  // row below. `weight` is the ratio of their stored entries in the column being cleared.
  struct Rotation {
    double weight = 0, cosine = 1, sine = 0, square = 1, shrink = 1;

    Rotation then(double ratio) const {
      const double sum = square + ratio * ratio, inverse = std::sqrt(sum) * (1 / sum);
      return {ratio, square * shrink * inverse, ratio * shrink * inverse, sum, inverse};
    }
  };

  // Row rank() has just joined (1) or is leaving (-1) the lower rows.
  void count_row(double sign) {
    if (!correlated) return;
    const Index stride = matrix.cols();
    const double *const row = &matrix(rank_, 0), weight = sign * residual[rank_];
    double *const product = products.data(), *const square = squares.data();
    for (Index j = 0; j < stride; j += kStrip) {
      const Strip entries = strip(row + j);
      strip(product + j) += weight * entries;
      strip(square + j) += sign * entries * entries;
    }
  }

  Index rank_ = 0;
  std::vector<Index> free_;
  std::vector<double> inverse_diagonal_;
  Vector scratch_;
};

}  // namespace optinfer::lsq
