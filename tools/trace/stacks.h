/* SPDX-License-Identifier: MIT */
/* Turns the kernel's copies of stacks into notes, which hold only names. */
#ifndef TRACE_STACKS_H
#define TRACE_STACKS_H

#include "round.h"

/* It appends to @notes. From here on it keeps track of what processes map. */
struct stacks *stacks_new(unsigned int nr_cpus, GArray *notes);
void stacks_free(struct stacks *stacks);
/* For a process that is older than the trace, and may be gone by the time that its stack is read. */
void stacks_expect(struct stacks *stacks, uint32_t pid);
/* Whether it can name the frames of a process that has gone. That takes perf's records. */
bool stacks_outlive_processes(const struct stacks *stacks);
/* Each round's copies come between these two calls. */
void stacks_begin_round(struct stacks *stacks);
void stacks_add(struct stacks *stacks, const struct stack_copy *copy);
void stacks_end_round(struct stacks *stacks, uint64_t end);

#endif
