/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SLUICE_KMOD_H
#define SLUICE_KMOD_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/fs.h>

#include "uapi/control.h"

int sluice_control_init(void);
void sluice_control_exit(void);

#endif
