/* SPDX-License-Identifier: MIT */
/* For tests that a sanitizer gets in the way of. Scripts ask $SLUICE_SANITIZER instead. */
#ifndef SLUICE_TESTS_SANITIZER_H
#define SLUICE_TESTS_SANITIZER_H

#ifdef __SANITIZE_THREAD__
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#include <unistd.h>

#define SANITIZED 1
#define has_leaked() __lsan_do_recoverable_leak_check()
#define may_leak(object) __lsan_ignore_object(object)

/*
 * The harness, if it is included after this, ends each test with _exit(), which looks for no leaks.
 * A test leads a process group. Its children lack its other threads, and would find false ones.
 */
#define _exit(status) _exit(getpid() == getpgrp() && has_leaked() ? 1 : (status))
#else
#define SANITIZED UNDER_TSAN
#define has_leaked() 0
#define may_leak(object) ((void)(object))
#endif

#endif
