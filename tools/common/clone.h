/* SPDX-License-Identifier: MIT */
/* Builds a function once more for each x86-64 target named. The loader picks among them. */
#ifndef SLUICE_TOOLS_CLONE_H
#define SLUICE_TOOLS_CLONE_H

/* Clang's clones cannot be called from other files, and ThreadSanitizer starts after the pick. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CLONED_FOR(...) __attribute__((target_clones(__VA_ARGS__, "default")))
#else
#define CLONED_FOR(...)
#endif

#endif
