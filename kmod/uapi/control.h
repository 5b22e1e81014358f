/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* /dev/sluice/control, from which every other object is made. */
#ifndef SLUICE_UAPI_CONTROL_H
#define SLUICE_UAPI_CONTROL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SLUICE_DEVICE_FOLDER "/dev/sluice"
#define SLUICE_CONTROL_PATH SLUICE_DEVICE_FOLDER "/control"

/* Channels have the numbers below SLUICE_IOC_QUEUE_BASE, and queues the rest. */
#define SLUICE_IOC_TYPE 0xbd
#define SLUICE_IOC_QUEUE_BASE 0x40

/* Rises with each release that changes a request, or the layout of memory that both sides use. */
#define SLUICE_ABI_VERSION 2

struct sluice_ioc_version {
	__u32 abi;	/* in: the caller's SLUICE_ABI_VERSION; out: the module's */
	__u32 reserved; /* must be zero */
};

/*
 * The first request on each open file of the control device. It fails with EPROTONOSUPPORT if the
 * versions differ, as does any other request until this one has succeeded. Its number and layout
 * never change. Version 1 lacks it, and gives ENOTTY.
 */
#define SLUICE_IOC_VERSION _IOWR(SLUICE_IOC_TYPE, 0x3f, struct sluice_ioc_version)

#endif
