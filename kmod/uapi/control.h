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

#endif
