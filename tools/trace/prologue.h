/* SPDX-License-Identifier: MIT */
/*
 * What a recording must say first if it leaves out the earlier rounds of its trace: the sites and
 * frames, the threads and tasks that are alive, and what each is doing.
 */
#ifndef TRACE_PROLOGUE_H
#define TRACE_PROLOGUE_H

#include "round.h"

struct prologue *prologue_new(unsigned int nr_cpus);
void prologue_free(struct prologue *prologue);
/* Takes account of a round that is being left out. */
void prologue_add(struct prologue *prologue, const struct round *round);
/* Returns a new round, all of which is at @time. */
struct round *prologue_round(struct prologue *prologue, uint64_t time);

#endif
