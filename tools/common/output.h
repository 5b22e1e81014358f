/* SPDX-License-Identifier: MIT */
/* Where results go: --json, --plot, and the check of any option that names an output file. */
#ifndef SLUICE_TOOLS_OUTPUT_H
#define SLUICE_TOOLS_OUTPUT_H

#include <argp.h>
#include <stdbool.h>
#include <stdio.h>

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

struct output_kind {
	const char *name; /* completes "FILE is not ..." */
	/* Whether an existing file is of this kind, and so may be overwritten. */
	bool (*matches)(const char *path, FILE *file);
	bool replaced_by_rename; /* so its folder must be writable too */
};

extern const struct output_kind plot_kind;

/*
 * Call this before the work begins: a mistake such as `-o data.csv` must cost neither that file nor
 * minutes of computing. Returns NULL, or a malloc'd reason not to write @path. It creates nothing.
 */
char *output_check(const char *path, const struct output_kind *kind);

#endif
