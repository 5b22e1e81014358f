/* SPDX-License-Identifier: MIT */
/* The drop-in's messages on standard error. */
#ifndef SLUICE_MPI_REPORT_H
#define SLUICE_MPI_REPORT_H

__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

/* This process's rank by the launcher's variables, or 0. It picks who says what all would say. */
int launcher_rank(void);

#endif
