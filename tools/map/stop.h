/* SPDX-License-Identifier: MIT */
/* The signals that stop `sluice map`, as an event that the master can select on. */
#ifndef SLUICE_TOOLS_MAP_STOP_H
#define SLUICE_TOOLS_MAP_STOP_H

#include <signal.h>

#include <sluice.h>

/* The first of them that came, or 0. */
extern volatile sig_atomic_t stop_signal;

void stop_signals(sigset_t *set);
void stop_catch(void);
/* Ready once there is a @stop_signal. */
struct sluice_case stop_case(void);

#endif
