// A point of a least-squares problem, in coordinates that suit the face it lies on.
//
// There are p parameters, one variable for each constraint row, and one for the functional h.x.
// Any p independent ones of them can be the *columns*; the rest are *basic* and follow linearly, as
// in the simplex method. A column is either held where it is or *free* to minimise the residual.
#pragma once

#include <utility>

#include "optinfer/lsq/factor.hpp"
#include "optinfer/lsq/problem.hpp"

namespace optinfer::lsq {

struct Variable {
  double value = 0, lower = -kInfinity, upper = kInfinity;
  Index id = 0;
  double travel = 0;  // the largest term added to the value, which sizes its rounding error
};

class Tableau {
 public:
  // A link smaller than this share of the terms that made it is rounding error, and becomes zero.
  static constexpr double kCancelled = 1e-10;

  // With `keep_rotation`, the columns of Q' follow those of the problem.
  explicit Tableau(const Problem& problem, bool keep_rotation = false)
      : factor(problem.K.rows(), width(problem) + (keep_rotation ? problem.K.rows() : 0)),
        columns(problem.K.cols()),
        basics(problem.space.rows.rows() + 1),
        links(RowMatrix::Zero(problem.space.rows.rows() + 1, width(problem))),
        magnitude(Eigen::ArrayXd::Zero(width(problem))),
        rise(magnitude),
        fall(magnitude),
        data(Vector::Zero(problem.K.rows())),
        functional(Vector::Zero(problem.K.cols())),
        problem_(&problem),
        peak_(magnitude),
        point_(problem.K.cols()),
        saved_(columns.size() + basics.size()),
        was_basic_(saved_.size()),
        free_ids_(problem.K.rows() + 1) {
    restart();
  }

  Factor factor;
  std::vector<Variable> columns, basics;
  // Row b expresses basic variable b in the columns.
  RowMatrix links;
  // How far the parameters move, in units of noise, when a column moves by one. Its rounding errors
  // are proportional to this.
  Eigen::ArrayXd magnitude;
  // 1 where a held column may rise and -1 where it may fall; else 0.
  Eigen::ArrayXd rise, fall;
  Vector data, functional;

  Index size() const { return std::ssize(columns); }
  Index n_basic() const { return std::ssize(basics); }
  Index functional_id() const { return size() + n_basic() - 1; }
  double objective() const { return factor.residual.head(factor.rows).squaredNorm(); }
  auto rotation() const { return factor.matrix.middleCols(links.cols(), factor.rows); }

  // Holds each parameter at the value nearest zero, and imposes no constraint row.
  void restart() {
    for (Index j = 0; j < size(); ++j) {
      const double lower = problem_->space.lower[j], upper = problem_->space.upper[j];
      columns[j] = {std::clamp(0.0, lower, upper), lower, upper, j};
    }
    for (Index b = 0; b < n_basic(); ++b) basics[b] = {.id = size() + b};
    factor.clear();
    rebuild();
  }

  // Takes the point and the face of a tableau of a problem of the same shape.
  void assign(const Tableau& other) {
    if (other.factor.matrix.cols() >= factor.matrix.cols()) factor.assign(other.factor);
    columns = other.columns;
    basics = other.basics;
    links = other.links;
    magnitude = other.magnitude;
    rise = other.rise;
    fall = other.fall;
    data = other.data;
    functional = other.functional;
    peak_ = other.peak_;
    exchanges_ = other.exchanges_;
  }

  const Vector& point() {
    for (const auto* group : {&columns, &basics}) {
      for (const Variable& v : *group) {
        if (v.id < size()) point_[v.id] = std::clamp(v.value, v.lower, v.upper);
      }
    }
    return point_;
  }

  void hold(Index column) {
    const Variable& v = columns[column];
    rise[column] = v.value < v.upper ? 1 : 0;
    fall[column] = v.value > v.lower ? -1 : 0;
  }

  void add(Index column) {
    factor.add(column);
    rise[column] = fall[column] = 0;
  }

  void drop(Index position) {
    hold(factor.free_column(position));
    factor.drop(position);
  }

  // Defines the last basic variable as h.x. No functional may have become a column before.
  void set_functional(const VectorView& h) {
    functional = h;
    auto row = links.row(n_basic() - 1);
    for (Index j = 0; j < size(); ++j) row[j] = columns[j].id < size() ? h[columns[j].id] : 0;
    for (Index b = 0; b + 1 < n_basic(); ++b) {
      if (basics[b].id < size() && h[basics[b].id] != 0) {
        add_flushed(n_basic() - 1, h[basics[b].id], b);
      }
    }
    basics.back().value = h.dot(point());
  }

  // Makes basic variable b a held column, in place of the free column at `position`.
  void exchange_free(Index b, Index position) {
    factor.move_to_front(position);
    pivot(b, factor.free_column(0), 1);
    drop(0);
    repair_if_worn();
  }

  // The same in place of a held column. No free column may have a link to b.
  void exchange_held(Index b, Index column) {
    pivot(b, column, factor.rows);
    hold(column);
    repair_if_worn();
  }

  // Swaps basic variable b with `column` in the links alone.
  void relink(Index b, Index column) {
    const double inverse = 1 / links(b, column);
    links(b, column) = -1;
    links.row(b) *= -inverse;
    for (Index other = 0; other < n_basic(); ++other) {
      if (other != b && links(other, column) != 0) {
        const double weight = std::exchange(links(other, column), 0);
        add_flushed(other, weight, b);
      }
    }
    std::swap(columns[column], basics[b]);
  }

  // If the last column freed moves a basic variable far more than itself, swaps the two: columns
  // that one basic variable dominates are all nearly parallel. Returns whether it did.
  bool rebalance() {
    const Index last = factor.rank() - 1, column = factor.free_column(last);
    Index dominant = -1;
    double largest = 1e3 * unit_of(columns[column]);
    for (Index b = 0; b < n_basic(); ++b) {
      const double moved = std::abs(links(b, column)) * unit_of(basics[b]);
      if (moved > largest) largest = moved, dominant = b;
    }
    if (dominant >= 0) exchange_free(dominant, last);
    return dominant >= 0;
  }

  // Computes everything afresh from the problem and the data, for the same point and face.
  void rebuild() { rebuild(*this); }

  // The same for the face of `face`. The largest free columns go first: they tend to stay, and
  // late positions are the cheapest to drop.
  void rebuild(const Tableau& face) {
    const Index rank = face.factor.rank();
    for (const Variable& v : face.columns) saved_[v.id] = v, was_basic_[v.id] = false;
    for (const Variable& v : face.basics) saved_[v.id] = v, was_basic_[v.id] = true;
    for (Index i = 0; i < rank; ++i) {
      const Index column = face.factor.free_column(i);
      const Variable& v = face.columns[column];
      const double room = std::min(v.value - v.lower, v.upper - v.value);
      free_ids_[i] = {-room * std::max(face.magnitude[column], 1e-300), v.id};
    }
    std::sort(free_ids_.begin(), free_ids_.begin() + rank);

    load_links();
    restore_basis();
    load_response();
    point();
    for (Variable& v : basics) {
      if (v.id >= size() && v.id < functional_id()) {
        v.value = problem_->space.rows.row(v.id - size()).dot(point_);
      }
    }
    const Index m = factor.rows;
    factor.residual.head(m).noalias() = data.head(m) - problem_->K.topRows(m) * point_;
    for (Index j = 0; j < size(); ++j) hold(j);
    for (Index i = 0; i < rank; ++i) {
      const Index id = free_ids_[i].second;
      const Index j = id < size() && columns[id].id == id ? id : column_of(id);
      if (j >= 0 && factor.lower_part(j).norm() > 1e-13 * magnitude[j]) add(j);
    }
    peak_ = magnitude;
    exchanges_ = 0;
  }

  // The place of a variable among the columns or the basic ones; -1 if it is not there.
  Index column_of(Index id) const { return find(columns, id); }
  Index basic_of(Index id) const { return find(basics, id); }

  // The value that the columns give to basic variable b, free of the drift of many small steps.
  double linked_value(Index b, double* terms = nullptr) const {
    double sum = 0, absolute = 0;
    for (Index j = 0; j < size(); ++j) {
      sum += links(b, j) * columns[j].value;
      absolute += std::abs(links(b, j) * columns[j].value);
    }
    if (terms) *terms = absolute;
    return sum;
  }

  double unit_of(const Variable& v) const { return problem_->units[v.id]; }
  double norm_of(const Variable& v) const { return v.id < size() ? problem_->norms[v.id] : 0; }

 private:
  static Index width(const Problem& problem) { return padded(problem.K.cols()); }

  static Index find(const std::vector<Variable>& group, Index id) {
    const auto found = std::ranges::find(group, id, &Variable::id);
    return found == group.end() ? -1 : found - group.begin();
  }

  // The plain coordinates: the parameters are the columns.
  void load_links() {
    const Index p = size();
    if (n_basic() > 1) links.topLeftCorner(n_basic() - 1, p) = problem_->space.rows;
    links.row(n_basic() - 1).head(p) = functional;
    std::copy_n(saved_.begin(), p, columns.begin());
    std::copy(saved_.begin() + p, saved_.end(), basics.begin());
  }

  // K in the present coordinates. It is built from the links, so that it shares their zeros.
  void load_response() {
    const RowMatrix& K = problem_->K;
    const Index p = size(), m = factor.rows = problem_->used_rows, width = links.cols();
    factor.clear();
    factor.matrix.topLeftCorner(m, p) = K.topRows(m);
    factor.matrix.rightCols(factor.matrix.cols() - p).setZero();
    if (factor.matrix.cols() > width) factor.matrix.block(0, width, m, m).setIdentity();
    // After restore_basis, a parameter that is a column is in its own place.
    for (Index j = 0; j < p; ++j) {
      if (columns[j].id != j) factor.matrix.col(j).setZero();
    }
    for (Index b = 0; b < n_basic(); ++b) {
      for (Index i = 0; basics[b].id < p && i < m; ++i) {
        factor.matrix.row(i).head(width) += K(i, basics[b].id) * links.row(b);
      }
    }
    measure();
  }

  void restore_basis() {
    for (Index b = 0; b < n_basic(); ++b) {
      if (was_basic_[basics[b].id]) continue;
      Index best = -1;
      double largest = 0;
      for (Index j = 0; j < size(); ++j) {
        if (!was_basic_[columns[j].id]) continue;
        const double pivot = std::abs(links(b, j)) / std::max(norm_of(columns[j]), 1e-150);
        if (pivot > largest) largest = pivot, best = j;
      }
      if (best >= 0) relink(b, best);
    }
  }

  // links[target] += weight * links[source]. Exact zeros decide which faces touch, so a sum that
  // cancels is made one.
  void add_flushed(Index target, double weight, Index source) {
    double* __restrict const to = &links(target, 0);
    const double* __restrict const from = &links(source, 0);
    for (Index j = 0, width = links.cols(); j < width; ++j) {
      const double sum = to[j] + weight * from[j];
      to[j] = std::abs(sum) > kCancelled * std::abs(to[j]) ? sum : 0;
    }
  }

  // Swaps basic variable b with `column`, which is zero below its first `depth` rows.
  void pivot(Index b, Index column, Index depth) {
    relink(b, column);
    factor.correlated = false;
    for (Index i = 0; i < depth; ++i) {
      const double weight = std::exchange(factor.matrix(i, column), 0);
      factor.matrix.row(i).head(links.cols()) += weight * links.row(b);
    }
    for (Index i = depth; i < factor.rows; ++i) factor.matrix(i, column) = 0;
    const double inherited = std::exchange(peak_[column], 0);
    peak_ = peak_.max(inherited * links.row(b).transpose().array().abs());
  }

  void measure() {
    for (Index j = 0; j < size(); ++j) magnitude[j] = norm_of(columns[j]);
    for (Index b = 0; b < n_basic(); ++b) {
      const double norm = norm_of(basics[b]);
      if (norm > 0) magnitude += norm * links.row(b).transpose().array().abs();
    }
  }

  // Pivots are not orthogonal: a column that was once large keeps the rounding errors it had then.
  void repair_if_worn() {
    measure();
    peak_ = peak_.max(magnitude);
    const bool shrunk = (peak_ - 1e3 * magnitude).maxCoeff() > 0;
    if (shrunk || ++exchanges_ > 50 + size()) rebuild();
  }

  const Problem* problem_;
  // The largest magnitude each column has had.
  Eigen::ArrayXd peak_;
  Index exchanges_ = 0;
  Vector point_;
  std::vector<Variable> saved_;
  std::vector<char> was_basic_;
  std::vector<std::pair<double, Index>> free_ids_;
};

}  // namespace optinfer::lsq
