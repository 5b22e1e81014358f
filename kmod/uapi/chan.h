/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The ioctls of channels. Reserved fields must be zero. */
#ifndef SLUICE_UAPI_CHAN_H
#define SLUICE_UAPI_CHAN_H

#include "control.h"

#define SLUICE_NAME_SIZE 64
#define SLUICE_REASON_SIZE 512
#define SLUICE_MAX_SLEEP_EVENTCOUNTS 128
#define SLUICE_MAX_NAMED_PER_USER 4096

#define SLUICE_SHAPE_STREAM 1U

struct sluice_shape {
	__u32 capacity; /* 0: a rendezvous */
	__u32 max_size;
	__u32 flags; /* SLUICE_SHAPE_* */
	__u32 reserved;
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

struct sluice_ioc_stat {
	struct sluice_shape shape;
	__u32 length; /* messages in the ring */
	__u32 seats;  /* handles that have used the mapping, in living processes */
	__u32 closed; /* 0, or the errno that takers get at the end */
	__u32 reserved;
	char reason[SLUICE_REASON_SIZE];
};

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
#define SLUICE_IOC_STAT _IOR(SLUICE_IOC_TYPE, 0x10, struct sluice_ioc_stat)
#define SLUICE_IOC_CLOSE _IOW(SLUICE_IOC_TYPE, 0x11, struct sluice_ioc_close)
#define SLUICE_IOC_TRANSFER _IOWR(SLUICE_IOC_TYPE, 0x12, struct sluice_ioc_transfer)

/*
 * On one that is open to read and write. RING returns the memfd. To sit is to map one page of the
 * channel's descriptor, at the page offset that is the seat's number; that fails with EBUSY while
 * the seat is taken. SETTLE waits for the repairs after deaths so far. WAKE takes a queue, with
 * SLUICE_WAKE_ONE or without, and returns whether anyone slept there.
 */
#define SLUICE_IOC_RING _IO(SLUICE_IOC_TYPE, 0x20)
#define SLUICE_IOC_SETTLE _IO(SLUICE_IOC_TYPE, 0x21)
#define SLUICE_IOC_WAKE _IO(SLUICE_IOC_TYPE, 0x22)
#define SLUICE_IOC_SLEEP _IOWR(SLUICE_IOC_TYPE, 0x23, struct sluice_ioc_sleep)

#endif
