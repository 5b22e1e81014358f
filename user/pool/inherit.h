/* SPDX-License-Identifier: MIT */
/* The state of other libraries that a plain fork() would leave wrong in a worker. */
#ifndef SLUICE_POOL_INHERIT_H
#define SLUICE_POOL_INHERIT_H

#include <stdint.h>
#include <sys/types.h>

/* The two calls of OpenMP 5 that are needed. They are NULL in a program that lacks it. */
typedef int omp_pause_fn(int kind, int device);
typedef int omp_device_fn(void);
extern omp_pause_fn omp_pause_resource __attribute__((weak, visibility("default")));
extern omp_device_fn omp_get_initial_device __attribute__((weak, visibility("default")));

/* As fork(), but returns -errno. In the child it sets *@seed, from libc's random generators. */
pid_t fork_for_workers(uint64_t *seed);
/* Gives random(), rand() and drand48() a stream that depends on @seed and @id alone. */
void seed_worker(uint64_t seed, int id);

#endif
