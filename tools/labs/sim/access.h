/* SPDX-License-Identifier: MIT */
/* What passes from a trace to the simulator. */
#ifndef SIM_ACCESS_H
#define SIM_ACCESS_H

#include <stddef.h>
#include <stdint.h>

#define MAX_CORES 64
#define MAX_ACCESS_SIZE 65535

/* Bits: a modify is a read, then a write. */
enum access_kind {
	ACCESS_READ = 1,
	ACCESS_WRITE = 2,
	ACCESS_MODIFY = 3,
	ACCESS_FETCH = 4
};

struct access {
	uint64_t address;
	uint16_t size;
	uint8_t kind;
	uint8_t core;
};

struct sink {
	void (*take)(void *context, const struct access *accesses, size_t count);
	void *context;
};

#endif
