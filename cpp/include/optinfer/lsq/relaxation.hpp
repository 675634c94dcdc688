// Coordinates in which a polyhedron is a box, or nearly. The differences of a monotone spectrum,
// for one, need only be positive.
//
// The coordinates are p of the parameters and constraint rows. Their limits make a box that holds
// the polyhedron, so a best point in the box that meets the other limits is best in the polyhedron.
#pragma once

#include "optinfer/lsq/tableau.hpp"

namespace optinfer::lsq {

class Relaxation {
 public:
  // The limits that `typical` is far from are the ones left out.
  Relaxation(const Problem& problem, const Vector& typical) {
    const Polyhedron& space = problem.space;
    const Index p = problem.K.cols(), c = space.rows.rows();
    lower_ = upper_ = Row::Zero(padded(p + c));
    lower_.head(p + c) << space.lower.transpose(), space.row_lower.transpose();
    upper_.head(p + c) << space.upper.transpose(), space.row_upper.transpose();

    Tableau t(problem);
    for (Index pass = 0, swaps = 1; swaps > 0 && pass < 4; ++pass) {
      swaps = 0;
      for (Index b = 0; b < c; ++b) {
        if (const Index j = implied_by(t, b); j >= 0) t.relink(b, j), ++swaps;
      }
    }
    for (Index b = 0; b < c; ++b) {
      if (const Index j = loosest_parameter(t, b, typical); j >= 0) t.relink(b, j);
    }

    box.lower = box.upper = Vector(p);
    variables_ = RowMatrix::Zero(p, lower_.size());
    for (Index j = 0; j < p; ++j) {
      const Index id = t.columns[j].id;
      box.lower[j] = lower_[id], box.upper[j] = upper_[id], variables_(j, id) = 1;
    }
    for (Index b = 0; b < c; ++b) variables_.col(t.basics[b].id) = t.links.row(b).head(p);
  }

  Polyhedron box;

  // Maps the coordinates to the parameters.
  auto basis() const { return variables_.leftCols(variables_.rows()).transpose(); }
  Index width() const { return lower_.size(); }

  // Writes the parameters and then the rows to `values`, and returns whether all are allowed.
  bool expand(const Vector& coordinates, Row& values) const {
    values.setZero();
    add_rows(values.data(), values.data(), variables_, coordinates.data(), coordinates.size());
    return (lower_ - values).max(values - upper_).maxCoeff() <= 0;
  }

 private:
  // 1 for a variable with a lower limit, else -1 for one with an upper limit, else 0.
  int side(const Variable& v) const {
    return std::isfinite(lower_[v.id]) ? 1 : std::isfinite(upper_[v.id]) ? -1 : 0;
  }

  // A column that basic row b can replace at no loss: it has no limit, or it alone keeps b from
  // its limit, so that b's limit implies its own. -1 if there is none.
  Index implied_by(const Tableau& t, Index b) const {
    const int own = side(t.basics[b]);
    if (own == 0 || t.basics[b].id < t.size()) return -1;
    Index unlimited = -1, supporter = -1, supporters = 0, opponents = 0;
    for (Index j = 0; j < t.size(); ++j) {
      if (!is_pivot(t, b, j)) continue;
      const double pull = own * side(t.columns[j]) * t.links(b, j);
      if (pull == 0) unlimited = j;
      if (pull > 0) supporter = j, ++supporters;
      opponents += pull < 0;
    }
    return unlimited >= 0 ? unlimited : supporters == 1 && opponents > 0 ? supporter : -1;
  }

  // The parameter that is furthest from its bounds of those that row b can replace. -1 if there is
  // none, or the columns' limits keep b from its one limit anyway.
  Index loosest_parameter(const Tableau& t, Index b, const Vector& typical) const {
    const Index id = t.basics[b].id;
    const int own = side(t.basics[b]);
    if (own == 0 || id < t.size()) return -1;
    bool binds = (own > 0 ? lower_ : upper_)[id] != 0 || std::isfinite(upper_[id] - lower_[id]);
    Index loosest = -1;
    double most = -1;
    for (Index j = 0; j < t.size(); ++j) {
      const Index k = t.columns[j].id;
      if (!is_pivot(t, b, j)) continue;
      binds |= own * side(t.columns[j]) * t.links(b, j) <= 0;
      if (k >= t.size()) continue;
      const double room = std::min(typical[k] - lower_[k], upper_[k] - typical[k]);
      if (room > most) most = room, loosest = j;
    }
    return binds ? loosest : -1;
  }

  // Dividing by a link far smaller than its row's others would spoil the coordinates.
  static bool is_pivot(const Tableau& t, Index b, Index j) {
    return std::abs(t.links(b, j)) * t.unit_of(t.basics[b]) > 1e-5 * t.unit_of(t.columns[j]);
  }

  Row lower_, upper_;
  // Row j holds the change of each parameter, then of each constraint row, with coordinate j.
  RowMatrix variables_;
};

}  // namespace optinfer::lsq
