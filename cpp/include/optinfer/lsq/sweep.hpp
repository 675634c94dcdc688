// The normal equations under Goodnight's sweep operator, with the sweeps left unapplied.
//
// On a face, the inputs are the held parameters and the gradients of the free ones. The outputs are
// the gradients of the held parameters and minus the free ones. A symmetric matrix maps inputs to
// outputs, and freeing or holding a parameter changes it by a term of rank one. A pivot needs just
// one column, so the terms are only listed, and the first matrix is shared by all observations.
#pragma once

#include "optinfer/lsq/gaussian.hpp"
#include "optinfer/lsq/rows.hpp"

namespace optinfer::lsq {

// A problem with bounds only, swept on the face of a warm start. Its columns are scaled,
// by powers of two so that no bound is rounded. Rows are padded with zeros.
struct SweptStart {
  SweptStart(const Problem& problem, WarmStart warm, const VectorView& h) {
    const Factor& factor = warm.tableau.factor;
    const Index m = problem.K.rows(), p = problem.K.cols(), width = padded(p), r = factor.rank();
    const auto pad = [&](const auto& values, Index size) {
      Row row = Row::Zero(size);
      row.head(values.size()) = values.transpose();
      return row;
    };
    for (Index i = 0; i < r; ++i) free.push_back(factor.free_column(i));
    RowMatrix inverse = RowMatrix::Identity(r, r);
    for (Index i = r - 1; i >= 0; --i) {
      for (Index l = i + 1; l < r; ++l)
        inverse.row(i) -= factor.matrix(i, free[l]) * inverse.row(l);
      inverse.row(i) /= factor.matrix(i, free[i]);
    }

    // Each column's distance from the other free ones becomes about one, as will most pivots.
    Eigen::ArrayXd scale = factor.matrix.block(r, 0, m - r, p).colwise().norm();
    scale(free) = inverse.rowwise().norm().cwiseInverse();
    scale = scale.max(1e-3 * problem.norms.array()).unaryExpr([](double size) {
      return size > 0 ? std::ldexp(1.0, std::ilogb(size)) : 1.0;
    });
    inverse = scale(free).matrix().asDiagonal() * inverse;
    norms = pad(problem.norms.array() / scale, width);
    unit = scale.inverse();
    lower = pad(problem.space.lower.array() * scale, width);
    upper = pad(problem.space.upper.array() * scale, width);
    point = pad(warm.tableau.point().array() * scale, width);
    functional = pad(h.array() * unit, width);
    fitted = warm.fitted;
    K = RowMatrix::Zero(m, width);
    K.leftCols(p) = problem.K * unit.matrix().asDiagonal();
    minus_columns = RowMatrix::Zero(p, padded(m));
    minus_columns.leftCols(m) = -K.leftCols(p).transpose();

    // The QR factors give the swept matrix without squaring the condition number.
    RowMatrix rotated(m, width + m);
    rotated << factor.matrix.leftCols(width), warm.rotation;
    rotated.leftCols(p) *= unit.matrix().asDiagonal();
    const RowMatrix solved = inverse * rotated.topRows(r),
                    inverse_gram = inverse * inverse.transpose();
    const auto unexplained = rotated.bottomRows(m - r);
    matrix = unexplained.leftCols(p).transpose() * unexplained.leftCols(width);
    by_data = -unexplained.rightCols(m).transpose() * unexplained.leftCols(width);
    for (Index i = 0; i < r; ++i) {
      matrix.row(free[i]) = solved.row(i).head(width);
      matrix.col(free[i]) = solved.row(i).head(p);
      by_data.col(free[i]) = -solved.row(i).tail(m);
    }
    matrix(free, free) = -inverse_gram;
    diagonal = pad(matrix.diagonal(), width);

    // A multiplier of the slice adds h to the held gradients, and the free ones must cancel it.
    tilt = functional;
    tilt(free) = 0;
    for (const Index j : free) tilt -= functional[j] * matrix.row(j).array();
  }

  Eigen::ArrayXd unit;  // of each scaled parameter
  Row norms, lower, upper, point, functional;
  Vector fitted;
  RowMatrix K, minus_columns;
  std::vector<Index> free;
  // The outputs' response to each input, to each datum, and to the multiplier of the slice.
  RowMatrix matrix, by_data;
  Row diagonal, tilt;
};

// One thread's sweeps since the start.
class Sweeps {
 public:
  explicit Sweeps(const SweptStart& start)
      : diagonal(start.diagonal),
        start_(start),
        terms_(32 + 6 * std::min(start.K.rows(), start.matrix.rows()), start.K.cols()),
        factors_(terms_.rows()),
        weights_(terms_.rows()) {}

  Row diagonal;

  Index count() const { return count_; }
  bool full() const { return count_ == terms_.rows(); }

  void clear() {
    count_ = 0;
    diagonal = start_.diagonal;
  }

  void load_column(Index j, Row& column) {
    for (Index k = 0; k < count_; ++k) weights_[k] = factors_[k] * terms_(k, j);
    add_rows(column.data(), &start_.matrix(j, 0), terms_, weights_.data(), count_);
    column[j] = diagonal[j];
  }

  // The response to all inputs at once. `freed` is 1 for each parameter freed since the start, and
  // -1 for each one held: its terms leave the diagonal off by twice that.
  void respond(const Row& inputs, const auto& freed, Row& outputs) {
    for (Index k = 0; k < count_; ++k)
      weights_[k] = factors_[k] * terms_.row(k).dot(inputs.matrix());
    outputs = -2 * freed * inputs;
    add_rows(outputs.data(), outputs.data(), start_.matrix, inputs.data(), start_.matrix.rows());
    add_rows(outputs.data(), outputs.data(), terms_, weights_.data(), count_);
  }

  // Frees (sign 1) or holds (-1) parameter j, whose present column is given.
  void sweep(Index j, double sign, const Row& column) {
    const double pivot = diagonal[j], factor = factors_[count_] = -1 / pivot;
    double *const term = &terms_(count_++, 0), *const squares = diagonal.data();
    for (Index i = 0, width = column.size(); i < width; i += kLanes) {
      const Lanes entries = lanes(column.data() + i);
      lanes(term + i) = entries;
      lanes(squares + i) += factor * entries.square();
    }
    term[j] = pivot - sign;
    diagonal[j] = factor;
    last_ = j, sign_ = sign;
  }

  // Takes the response to some other input through the last sweep.
  void carry(Row& response) const {
    const double weight = factors_[count_ - 1] * response[last_];
    add_scaled(response.data(), weight, &terms_(count_ - 1, 0), response.size());
    response[last_] = -sign_ * weight;
  }

 private:
  const SweptStart& start_;
  RowMatrix terms_;
  Row factors_, weights_;
  Index count_ = 0, last_ = 0;
  double sign_ = 1;
};

}  // namespace optinfer::lsq
