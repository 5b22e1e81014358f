/* SPDX-License-Identifier: MIT */
/* The state of other libraries that a plain fork() would leave wrong in a worker. */
#ifndef SLUICE_POOL_INHERIT_H
#define SLUICE_POOL_INHERIT_H

#include <stdint.h>
#include <sys/types.h>

/* As fork(), but returns -errno. In the child it sets *@seed, from libc's random generators. */
pid_t fork_for_workers(uint64_t *seed);
/* Gives random(), rand() and drand48() a stream that depends on @seed and @id alone. */
void seed_worker(uint64_t seed, int id);

#endif
