/* SPDX-License-Identifier: MIT */
/* The flight recorder's memory: the latest rounds of a trace. */
#ifndef TRACE_FLIGHT_H
#define TRACE_FLIGHT_H

#include <stdio.h>

#include "round.h"

#define FLIGHT_MAX_BYTES (256 << 20)

/* It keeps the last @span ns, or as much of that as fits. */
struct flight *flight_new(const struct trace_info *info, uint64_t span);
void flight_free(struct flight *flight);
void flight_add(struct flight *flight, const struct round *round);
/* The time that it holds. Sets *@cut_short if memory has made that less than its span. */
uint64_t flight_length(const struct flight *flight, bool *cut_short);
/* Writes a whole recording, and sets the @totals of that. Returns 0 or -errno. */
int flight_write(struct flight *flight, FILE *file, struct totals *totals);

/* Whether @round has a stall of at least @length that stands out. */
bool round_has_stall(const struct round *round, uint64_t length);

#endif
