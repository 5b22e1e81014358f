/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ioctls of channels. Reserved fields must be zero. */
#ifndef SLUICE_UAPI_CHAN_H
#define SLUICE_UAPI_CHAN_H

#include "control.h"

#define SLUICE_NAME_SIZE 64
#define SLUICE_REASON_SIZE 512
#define SLUICE_MAX_SLEEP_EVENTCOUNTS 128
#define SLUICE_MAX_NAMED_PER_USER 4096

/* A shape has one of these at most. The module takes no ring that is unbounded. */
#define SLUICE_SHAPE_STREAM 1U
#define SLUICE_SHAPE_BROADCAST 2U
#define SLUICE_SHAPE_UNBOUNDED 4U

struct sluice_shape {
	__u32 capacity; /* 0: a rendezvous */
	__u32 max_size;
	__u32 flags; /* SLUICE_SHAPE_* */
	__u32 max_held;
	__u32 max_returns;
	__u32 part_bits; /* 0, or for a huge ring, the log2 of the most bytes in any part */
};

struct sluice_ioc_create {
	struct sluice_shape shape;
	__s32 memfd; /* as large as the ring, and sealed against shrinking */
	__u32 mode;
	char name[SLUICE_NAME_SIZE]; /* empty: anonymous */
};

struct sluice_ioc_name {
	char name[SLUICE_NAME_SIZE];
};

/* A queue of sleepers is named by its side of the ring, with this flag or without. */
#define SLUICE_QUEUE_EXCLUSIVE 0x100U
#define SLUICE_WAKE_ONE 0x200U

struct sluice_ioc_eventcount {
	__s32 fd;
	__u32 queue;
	__u32 seen;
	__u32 reserved;
};

struct sluice_ioc_sleep {
	__u64 eventcounts; /* the address of @count struct sluice_ioc_eventcount */
	__s64 timeout;	   /* ns, or negative for none; a signal leaves what remains here */
	__u32 count;
	__u32 reserved;
};

#define SLUICE_STAT_BYTES 1U /* asks for @bytes, which takes a look at each message */
#define SLUICE_STAT_NAMED 2U
#define SLUICE_STAT_SUBSCRIBED 4U /* this descriptor is */

struct sluice_ioc_stat {
	__u32 flags;  /* SLUICE_STAT_*; the only field that the module reads */
	__u32 closed; /* 0, or the errno that takers get at the end */
	struct sluice_shape shape;
	__u32 length;	    /* messages that wait for a taker */
	__u32 participants; /* handles that have used the mapping, in living processes */
	__u32 subscribers;
	__u32 restarts;
	__u32 held;
	__u32 returned; /* of @length */
	__u32 aside;
	__u32 reserved;
	__u64 bytes;
	__u64 memory;
	__u64 put;
	__u64 redelivered;
	__u64 missed; /* by this descriptor */
	char reason[SLUICE_REASON_SIZE];
};

#define SLUICE_SUBSCRIBE_LAG 1U

struct sluice_ioc_close {
	__u32 error; /* EPIPE or ECONNABORTED */
	__u32 reserved;
	char reason[SLUICE_REASON_SIZE];
};

enum sluice_transfer {
	SLUICE_TRANSFER_PUT,
	SLUICE_TRANSFER_TAKE,
	SLUICE_TRANSFER_PEEK,
	SLUICE_TRANSFER_SIZE, /* of the next message */
};

struct sluice_ioc_transfer {
	__u64 buffer;
	__u64 size;
	__s64 timeout; /* ns, or negative for none; a signal leaves what remains here */
	__u32 op;      /* enum sluice_transfer */
	__u32 reserved;
};

/* On the control device. CREATE returns the channel's descriptor, open to read and write. */
#define SLUICE_IOC_CREATE _IOW(SLUICE_IOC_TYPE, 0x00, struct sluice_ioc_create)
#define SLUICE_IOC_UNLINK _IOW(SLUICE_IOC_TYPE, 0x01, struct sluice_ioc_name)

/*
 * On any descriptor of a channel; CLOSE needs it open to write. TRANSFER is read() and write() with
 * a timeout, and with -EPIPE for the end, so that it differs from an empty message.
 */
#define SLUICE_IOC_STAT _IOWR(SLUICE_IOC_TYPE, 0x10, struct sluice_ioc_stat)
#define SLUICE_IOC_CLOSE _IOW(SLUICE_IOC_TYPE, 0x11, struct sluice_ioc_close)
#define SLUICE_IOC_TRANSFER _IOWR(SLUICE_IOC_TYPE, 0x12, struct sluice_ioc_transfer)

/*
 * On one that is open to read. After FOLLOW it waits through a bound process's death for a restart.
 * SUBSCRIBE takes SLUICE_SUBSCRIBE_* and returns a new descriptor of a broadcast, open to read.
 * UNSUBSCRIBE ends this descriptor's own subscription, until its next read.
 */
#define SLUICE_IOC_FOLLOW _IO(SLUICE_IOC_TYPE, 0x13)
#define SLUICE_IOC_SUBSCRIBE _IO(SLUICE_IOC_TYPE, 0x14)
#define SLUICE_IOC_UNSUBSCRIBE _IO(SLUICE_IOC_TYPE, 0x15)

/*
 * On one that is open to read and write. RING returns the memfd. A participant maps one page of the
 * channel's descriptor, at the page offset that is its number; that fails with EBUSY while another
 * has the number. SETTLE waits for the repairs after deaths so far. WAKE takes a queue, with
 * SLUICE_WAKE_ONE or without, and returns whether anyone slept there.
 */
#define SLUICE_IOC_RING _IO(SLUICE_IOC_TYPE, 0x20)
#define SLUICE_IOC_SETTLE _IO(SLUICE_IOC_TYPE, 0x21)
#define SLUICE_IOC_WAKE _IO(SLUICE_IOC_TYPE, 0x22)
#define SLUICE_IOC_SLEEP _IOWR(SLUICE_IOC_TYPE, 0x23, struct sluice_ioc_sleep)

#endif
