/* SPDX-License-Identifier: MIT */
/* For the program `scene`: situations other than a saturated stream. Each returns one figure. */
#ifndef SLUICE_BENCH_SCENE_H
#define SLUICE_BENCH_SCENE_H

#include <unistd.h>

#include <sluice.h>

#include "transports.h"

#define MS 1000000LL
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define ADD(variable, n) __atomic_add_fetch(&(variable), n, __ATOMIC_SEQ_CST)

/* waiting.c */
double paced(const char *via, long gap, double percentile);
double crowd(const char *via, long takers, double percentile);
double idle(const char *who, long count, double unused);
double death(const char *who, long count, double unused);
double lock(const char *who, long hold, double unused);
double rendezvous(const char *side, long count, double unused);

/* faults.c */
double redelivery(const char *unused, long kills, double percentile);
double stall(const char *who, long stops, double percentile);
double memory(const char *when, long size, double unused);
double repair(const char *unused, long slots, double also_unused);

/* scene.c */

/* As fork(). The child dies with this process. */
pid_t start_child(void);
void end_child(pid_t pid);
void *shared(size_t size);
sluice_chan *new_chan(size_t capacity, size_t max_size);
/* The CPU time, in ns, of this process and its children so far. */
int64_t cpu_time(void);
/* Sorts @samples. */
int64_t percentile_of(int64_t *samples, size_t count, double percentile);

#endif
