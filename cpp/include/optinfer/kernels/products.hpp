// Matrix products, which do nearly all the work of wide Gram matrices, factors and solves.
#pragma once

#include "optinfer/kernels/simd.hpp"

namespace optinfer::kernels {

// The `dgemm` of a BLAS, found at run time: no library is linked. It may be null.
using Gemm = void (*)(const char*, const char*, int*, int*, int*, double*, const double*, int*,
                      const double*, int*, double*, double*, int*);

// One term α a b or α a bᵀ.
struct Term {
  double alpha;
  ConstBlock a, b;
  bool transpose_b = false;
};

#ifdef OPTINFER_AVX512_DISPATCH
namespace avx512 {

// A block of the product that fits the registers, a depth at which a panel of `a` fits the first
// cache, and a width at which the matching part of `b` fits the second.
inline constexpr Index kRows = 32, kColumns = 4, kDepth = 128, kWidth = 256;

// Some rows of a product whose depth is at most kDepth.
template <int Vectors>
[[gnu::target("avx512f")]] void multiply_panel(const Term& term, Block& out, bool add, Span rows) {
  const Index depth = term.a.cols();
  const auto last = static_cast<__mmask8>(0xFF >> (8 * Vectors - rows.size));
  const auto mask = [=](int v) { return v == Vectors - 1 ? last : __mmask8{0xFF}; };
  __m512d panel[kDepth][Vectors];
  for (Index k = 0; k < depth; ++k) {
    const double* from = term.a.data() + rows.start + k * term.a.outerStride();
    for (int v = 0; v < Vectors; ++v) panel[k][v] = _mm512_maskz_loadu_pd(mask(v), from + 8 * v);
  }
  const Index down = term.transpose_b ? term.b.outerStride() : 1;
  const Index across = term.transpose_b ? 1 : term.b.outerStride();
  const Index end = out.cols(), stride = out.outerStride();
  const __m512d alpha = _mm512_set1_pd(term.alpha);
  for (Index j = 0; j < end; j += kColumns) {
    // Past the last column, it is computed again and not stored.
    const double* b[kColumns];
    for (Index c = 0; c < kColumns; ++c) {
      b[c] = term.b.data() + std::min(j + c, end - 1) * across;
    }
    double* const corner = out.data() + rows.start + j * stride;
    if (depth >= 32) {
      OPTINFER_UNROLL
      for (int s = 0; s < kColumns * Vectors; ++s)
        __builtin_prefetch(corner + s / Vectors * stride + s % Vectors * 8);
    }
    __m512d sums[kColumns * Vectors] = {};
    for (Index k = 0; k < depth; ++k) {
      OPTINFER_UNROLL
      for (Index s = 0; s < kColumns * Vectors; ++s) {
        const __m512d factor = _mm512_set1_pd(b[s / Vectors][k * down]);
        sums[s] = _mm512_fmadd_pd(panel[k][s % Vectors], factor, sums[s]);
      }
    }
    OPTINFER_UNROLL
    for (int s = 0; s < kColumns * Vectors; ++s) {
      if (j + s / Vectors >= end) break;
      double* to = corner + s / Vectors * stride + s % Vectors * 8;
      const __m512d old = _mm512_maskz_loadu_pd(add ? mask(s % Vectors) : 0, to);
      _mm512_mask_storeu_pd(to, mask(s % Vectors), _mm512_fmadd_pd(alpha, sums[s], old));
    }
  }
}

inline void multiply(const Term& term, Block& out, bool add) {
  constexpr std::array kPanels{multiply_panel<1>, multiply_panel<2>, multiply_panel<3>,
                               multiply_panel<4>};
  Scratch scratch;
  for (Index j = 0; j < out.cols(); j += kWidth) {
    const Index width = std::min(kWidth, out.cols() - j);
    Block columns = out.middleCols(j, width);
    for (Index k = 0; k < term.a.cols(); k += kDepth) {
      const Index depth = std::min(kDepth, term.a.cols() - k);
      const auto b = [&]() -> ConstBlock {
        if (!term.transpose_b) return term.b.block(k, j, depth, width);
        if (term.b.outerStride() < 512 || depth < 32 || out.rows() < 96)
          return term.b.block(j, k, width, depth);
        // Far-apart columns would evict each other, and be fetched again for each panel.
        return scratch.matrix(width, depth) = term.b.block(j, k, width, depth);
      };
      const Term part{term.alpha, term.a.middleCols(k, depth), b(), term.transpose_b};
      for (Index i = 0; i < out.rows(); i += kRows) {
        const Span rows{i, std::min(kRows, out.rows() - i)};
        kPanels[(rows.size - 1) / 8](part, columns, add || k > 0, rows);
      }
    }
  }
}

}  // namespace avx512
#endif

// Returns the BLAS if a job of this many operations gains from it: from its threads if the job is
// long, and from its kernels on a processor for which there is none here.
inline Gemm gemm_for([[maybe_unused]] double flops, Gemm gemm) {
#ifdef OPTINFER_AVX512_DISPATCH
  if (flops < 1e9 && has_avx512()) return nullptr;
#endif
  return gemm;
}

// Sets `out` to the term, or adds it. The depth must not be zero. Small products avoid the BLAS,
// which would spend much of its time in setting up.
inline void multiply(const Term& term, Block out, bool add, Gemm gemm = nullptr) {
  const Index work = out.size() * term.a.cols();
#ifdef OPTINFER_AVX512_DISPATCH
  const bool large = gemm && work > (Index{1} << 22) && term.a.cols() >= 64;
  if (!large && std::min(out.rows(), out.cols()) > 1 && has_avx512())
    return avx512::multiply(term, out, add);
#endif
  if (gemm && work > 2048) {
    const auto narrow = [](Index size) { return static_cast<int>(size); };
    int m = narrow(out.rows()), n = narrow(out.cols()), k = narrow(term.a.cols());
    int lda = narrow(term.a.outerStride()), ldb = narrow(term.b.outerStride());
    int ldc = narrow(out.outerStride());
    double alpha = term.alpha, beta = add;
    return gemm("N", term.transpose_b ? "T" : "N", &m, &n, &k, &alpha, term.a.data(), &lda,
                term.b.data(), &ldb, &beta, out.data(), &ldc);
  }
  if (!add) out.setZero();
  if (term.transpose_b) {
    out.noalias() += term.alpha * term.a * term.b.transpose();
  } else {
    out.noalias() += term.alpha * term.a * term.b;
  }
}

}  // namespace optinfer::kernels
