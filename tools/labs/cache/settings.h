/* SPDX-License-Identifier: MIT */
/* The command line of an experiment. */
#ifndef CACHE_SETTINGS_H
#define CACHE_SETTINGS_H

#include "lab.h"

/* Options that only some experiments have. */
enum {
	TAKES_URING = 1,
	TAKES_ORDERS = 2,
	TAKES_MAX_SIZE = 4
};

struct settings {
	struct lab lab; /* each experiment gets a copy */
	const char *counters;
	bool uring;
};

/* Also sets up the lab. Ends the program if it cannot. */
void settings_parse(struct settings *settings, const char *summary, unsigned int takes, int argc,
		    char **argv);
void settings_destroy(struct settings *settings);

#endif
