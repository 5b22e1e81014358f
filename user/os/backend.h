/* SPDX-License-Identifier: MIT */
/* Whether the module is there. */
#ifndef SLUICE_OS_BACKEND_H
#define SLUICE_OS_BACKEND_H

/* The control device's descriptor, which stays open, or -ENODEV. */
int sluice_control(void);
/* Closes that descriptor, which no other thread may be using. */
void sluice_control_close(void);
/* 1 if new objects use the module, 0 if not; -ENODEV or -EINVAL if SLUICE_BACKEND cannot be met. */
int sluice_use_module(void);

#endif
