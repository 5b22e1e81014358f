/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * How the library tells a tracer what a thread sleeps for, or wakes others from. The address of a
 * label goes with the system call as its sixth argument, which ioctl(), futex_waitv() and
 * FUTEX_WAKE ignore, and which FUTEX_WAIT_BITSET takes as a bitset that need only be nonzero.
 */
#ifndef SLUICE_UAPI_LABEL_H
#define SLUICE_UAPI_LABEL_H

#include <linux/types.h>

/* The argument is the address with these bits added. */
#define SLUICE_LABEL_TAG 0x5c1e000000000001ULL
#define SLUICE_LABEL_TAG_MASK 0xffff000000000001ULL

enum sluice_label_kind {
	SLUICE_LABEL_NONE,
	SLUICE_LABEL_MESSAGE,
	SLUICE_LABEL_ROOM,
	SLUICE_LABEL_FUTURE = 4,
	SLUICE_LABEL_COLLECTIVE,
};

struct sluice_label {
	__u32 kind;
	__u32 id;   /* a channel's number, the same in each process; or the caller's rank */
	__u64 name; /* the address of a channel's name, or 0 */
	__u64 first_argument; /* of the call: a register may still hold an earlier call's label */
	__u64 wait;	      /* the same in each sleep of one wait; or 0 */
};

#endif
