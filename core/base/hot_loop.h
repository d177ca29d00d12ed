// Marks a function that is compiled for every x86-64 CPU, for those with AVX2, and for AVX-512. The loader picks.
#pragma once

#include <cstdlib>  // tells whether this is glibc, whose loader can

// Marks a function that is compiled three times: for any x86-64 CPU, for AVX2, and for AVX-512. The dynamic loader
// picks one. That happens before a sanitizer has started up, so builds with a sanitizer compile it once.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define TOKENMILL_HOT_LOOP __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define TOKENMILL_HOT_LOOP
#endif
