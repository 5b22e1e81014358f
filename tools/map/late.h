/* SPDX-License-Identifier: MIT */
/*
 * Late output: what a command's children write once its job is over. A process, the relay, copies
 * it to our standard output and error for as long as they write, also after `sluice map` has ended.
 *
 * Record locks on one shared file keep it in its place. Byte 0 is held by whoever prints. The master
 * holds byte N until it has printed job N, and the kernel releases them all if it ends.
 */
#ifndef SLUICE_TOOLS_MAP_LATE_H
#define SLUICE_TOOLS_MAP_LATE_H

#include "template.h"

/* Before the pool is made, so that its workers share the file. */
void late_init(void);

/* In a worker. The relay also appends to the files in @folder, unless that is "". */
bool late_start_relay(const int pipes[2], const struct job_values *job, const char *folder);

/* In the master: once at the start; and for a printed job that has a relay. */
void late_hold_relays(void);
void late_release_relay(uint64_t number, uint64_t first_unprinted);
/* Around each job's output. They cost nothing until a relay has been released. */
void late_pause(void);
void late_resume(void);

#endif
