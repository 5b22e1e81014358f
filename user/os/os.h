/* SPDX-License-Identifier: MIT */
/* The seam between the library and the kernel, with the module or without. */
#ifndef SLUICE_OS_H
#define SLUICE_OS_H

#include <sched.h>

#include "backend.h"
#include "cancel.h"
#include "epoch.h"
#include "presence.h"
#include "region.h"
#include "sleep.h"
#include "socket.h"
#include "wait.h"
#include "watch.h"

#endif
