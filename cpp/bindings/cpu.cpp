// Tells Python which module to load. It stands alone and is built without AVX2, because merely
// importing the AVX2 module kills the process on an older processor.
#include <Python.h>

#ifdef _MSC_VER
#include <windows.h>
#endif

namespace {

bool can_use_avx2() {
#if !defined(OPTINFER_HAS_AVX2_MODULE)
  return false;
#elif defined(_MSC_VER)
  return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE);
#else
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
#endif
}

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, nullptr, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "avx2", can_use_avx2()) < 0) Py_CLEAR(module);
  return module;
}
