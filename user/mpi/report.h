/* SPDX-License-Identifier: MIT */
/* The drop-in's messages on standard error. */
#ifndef SLUICE_MPI_REPORT_H
#define SLUICE_MPI_REPORT_H

#include <stddef.h>

__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

/* Ends the process, and so the job. For one rank alone to pass a call on would hang the others. */
#define give_up(...) (report(__VA_ARGS__), report_exit())
_Noreturn void report_exit(void);
/* Zeroed memory, or gives up. */
void *must_allocate(size_t size);

/* This process's rank by the launcher's variables, or 0. It picks who says what all would say. */
int launcher_rank(void);

#endif
