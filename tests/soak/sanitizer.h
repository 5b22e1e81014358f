/* SPDX-License-Identifier: MIT */
/* For tests that a sanitizer gets in the way of. Scripts ask $SLUICE_SANITIZER instead. */
#ifndef SLUICE_TESTS_SANITIZER_H
#define SLUICE_TESTS_SANITIZER_H

#ifdef __SANITIZE_THREAD__
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

#endif
