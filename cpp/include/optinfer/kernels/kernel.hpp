// A kernel as a tree: sums and products of constants and of leaves that read some coordinates.
#pragma once

#include <algorithm>
#include <vector>

#include "optinfer/types.hpp"

namespace optinfer::kernels {

enum class Family {
  kSum,
  kProduct,
  kConstant,            // shape
  kGaussian,            // exp(-r² / 2)
  kMatern,              // ν = shape
  kRationalQuadratic,   // (1 + r² / (2 shape))^-shape
  kSquaredDistance,     // r²: no kernel, but assembled in the same way
  kPolynomial,          // (offset + x·y)^shape
  kBrownian,            // min(x, y) - offset, in one coordinate
  kIntegratedBrownian,  // the covariance of its integral from offset
};

struct Kernel {
  Family family = Family::kConstant;
  double shape = 1;
  double offset = 0;
  std::vector<Index> dims = {};  // the coordinates that a leaf reads
  Vector length_scales = {};     // one, or one for each of dims
  std::vector<Kernel> parts = {};

  bool radial() const { return family >= Family::kGaussian && family <= Family::kSquaredDistance; }
  bool brownian() const { return family >= Family::kBrownian; }
  double length_scale(Index k) const { return length_scales[length_scales.size() > 1 ? k : 0]; }
  // Constants and length scales are the parameters, counted from left to right.
  Index parameter_count() const {
    Index count = family == Family::kConstant ? 1 : brownian() ? 0 : length_scales.size();
    for (const Kernel& part : parts) count += part.parameter_count();
    return count;
  }
  bool reads(Index dim) const {
    for (const Kernel& part : parts) {
      if (part.reads(dim)) return true;
    }
    return std::find(dims.begin(), dims.end(), dim) != dims.end();
  }
};

}  // namespace optinfer::kernels
