/* SPDX-License-Identifier: MIT */
/* --json and --plot, for each subcommand that prints results. */
#ifndef SLUICE_TOOLS_OUTPUT_H
#define SLUICE_TOOLS_OUTPUT_H

#include <argp.h>
#include <stdbool.h>

struct output_options {
	bool json;
	const char *plot; /* a path that looked writable, or NULL */
};

/* Set by argp_parse(). A process runs one subcommand, so there is one of these. */
extern struct output_options output_options;

/* Either is the .children of a subcommand's argp, and needs no input. */
extern const struct argp_child json_option[], json_and_plot_options[];
/* The same, for a list that has other children. */
extern const struct argp json_argp, plot_argp;

#endif
