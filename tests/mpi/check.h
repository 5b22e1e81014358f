/* SPDX-License-Identifier: MIT */
/* For MPI programs that know nothing of sluice, and check their own results. */
#ifndef SLUICE_TESTS_MPI_CHECK_H
#define SLUICE_TESTS_MPI_CHECK_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define WORLD MPI_COMM_WORLD
#define MOST_RANKS 12

#define CHECK(condition)                                                        \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			abort();                                                \
		}                                                               \
	} while (0)

#endif
