/* SPDX-License-Identifier: MIT */
/*
 * The module's commands with seeded random arguments, from threads that share their descriptors.
 *
 * Each move builds a request that is likely to be valid, so that it gets past the first check, and
 * then may spoil some of its words. Every address that the module sees is inside the arena or
 * unmapped, so a wild store cannot reach the test's own state.
 */
#ifndef SLUICE_TESTS_SOAK_CHAOS_H
#define SLUICE_TESTS_SOAK_CHAOS_H

#include <err.h>
#include <liburing.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHAOS_THREADS 4
#define CHAOS_MAX_MOVES 64
#define CHAOS_FDS 4 /* of each kind */
#define ARENA ((char *)0x10000000)
#define ARENA_SIZE (4 << 20)
#define MILLISECOND 1000000

struct chaos_thread {
	unsigned short seed[3];
	char *scratch; /* in the arena; given out anew at each move */
	struct io_uring ring;
	unsigned int pending;
};

/* Returns a negative errno if the module refused. */
struct chaos_move {
	const char *name;
	long (*make)(struct chaos_thread *thread);
	unsigned int weight;
};

extern const struct chaos_move chaos_chan_moves[], chaos_queue_moves[];

/* How each move fared. A test puts this in shared memory, and may then kill the process. */
struct chaos_tally {
	const char *name;
	unsigned long accepted, refused;
};

/* Makes @moves moves in each thread. @tallies has room for CHAOS_MAX_MOVES. */
void chaos_run(unsigned int seed, unsigned long moves, struct chaos_tally *tallies);

uint32_t below(struct chaos_thread *thread, uint32_t limit);
#define one_in(thread, n) (!below(thread, n))
/* Mostly small, and sometimes as large as @limit. */
uint32_t some_size(struct chaos_thread *thread, uint32_t limit);
int64_t some_timeout(struct chaos_thread *thread);
uint64_t some_memory(struct chaos_thread *thread);

/* Copies @value into the arena, perhaps spoilt, and gives its address. */
uint64_t stage(struct chaos_thread *thread, const void *value, size_t size);
#define STAGE(thread, type, ...) stage(thread, &(type){ __VA_ARGS__ }, sizeof(type))

/* Descriptors are replaced in place, under the feet of the other threads. */
enum chaos_kind {
	CHAOS_CONTROL,
	CHAOS_CHAN,
	CHAOS_QUEUE,
	CHAOS_MEMFD,
	CHAOS_KINDS
};
int some_fd(struct chaos_thread *thread, enum chaos_kind kind);
long keep_fd(struct chaos_thread *thread, enum chaos_kind kind, long fd);

long checked(long result);
long command(int fd, unsigned long number, uint64_t argument);
/* submit() returns the last result that has come by then, or -EINPROGRESS. */
struct io_uring_sqe *next_sqe(struct chaos_thread *thread);
long submit(struct chaos_thread *thread);

#endif
