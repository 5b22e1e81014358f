// SPDX-License-Identifier: MIT
/* Prints the tables of docs/speed/lines.md. Nothing is timed. */
#include "coll/lines.h"

#include <stdio.h>

#include "os/util.h"

static const unsigned int sizes[] = { 4, 8, 16, 64, 256 };

static void print_heading(const char *title)
{
	printf("\n| %s |", title);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		printf(" %u ranks |", sizes[i]);
	printf("\n|---|");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		printf("--:|");
	putchar('\n');
}

static void print_crossings(const char *title, size_t bytes)
{
	print_heading(title);
	for (unsigned int kind = !!(bytes > 8); kind < SLUICE_CALL_SEND; kind++) {
		printf("| %s |", sluice_call_name(kind));
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			struct crossings crossings = coll_crossings(kind, sizes[i], bytes);

			printf(" %zu + %zu |", crossings.trips, crossings.lines);
		}
		putchar('\n');
	}
}

int main(void)
{
	print_crossings("8 B, modelled", 8);
	print_crossings("1 MiB, modelled", 1 << 20);
	print_heading("bytes above which ranks reduce slices");
	printf("| allreduce; reduce; scan |");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct thresholds limits = coll_thresholds(sizes[i], false);

		printf(" %zu; %zu; %zu |", limits.allreduce, limits.reduce, limits.scan);
	}
	putchar('\n');
	return 0;
}
