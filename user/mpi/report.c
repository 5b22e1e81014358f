// SPDX-License-Identifier: MIT
#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void report(const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	dprintf(STDERR_FILENO, "sluice: %s\n", text);
}

int launcher_rank(void)
{
	const char *rank = getenv("PMIX_RANK") ?: getenv("PMI_RANK") ?: getenv("SLURM_PROCID");

	return rank ? atoi(rank) : 0;
}
