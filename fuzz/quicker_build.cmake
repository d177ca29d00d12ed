# Compiling many files as one takes half the time. The trainers are left out: no target reaches them.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
file(GLOB trainers core/train/*.cpp core/python/training.cpp)
set_source_files_properties(${trainers} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-O0;-fno-sanitize=all")
# The kernels give their own meanings to the same names.
set_source_files_properties(core/simd/avx512.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
