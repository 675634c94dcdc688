// Eigen fixes its vector width when compiled. In the AVX2 build a few innermost loops have a second
// form, twice as wide, that is chosen at run time.
#pragma once

#if defined(__GNUC__) && defined(__AVX2__)
#define OPTINFER_AVX512_DISPATCH
#include <immintrin.h>

namespace optinfer {

inline bool has_avx512() { return __builtin_cpu_supports("avx512f"); }

}  // namespace optinfer
#endif
