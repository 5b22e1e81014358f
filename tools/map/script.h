/* SPDX-License-Identifier: MIT */
/* Reads a shell script just far enough to know how each placeholder in it is quoted. */
#ifndef SLUICE_TOOLS_MAP_SCRIPT_H
#define SLUICE_TOOLS_MAP_SCRIPT_H

#include "placeholder.h"

struct script {
	struct placeholders placeholders; /* but those in comments */
	const char *refusal;		  /* why an input could not arrive as its text, or NULL */
	size_t last_command;		  /* where the name of the last command starts */
	bool calls_bash_function;
	/* A placeholder stands where no quoting is right for every text, as in a here-document. */
	bool unquotable;
};

void script_scan(const char *text, const struct placeholder_syntax *syntax, struct script *out);

/* Whether bash has exported a function of this name to us. */
bool is_bash_function(const char *name);

/* Follows a command's words, to find the script of a `sh -c`. Starts as zeros. */
struct script_finder {
	bool started, given_up, in_shell, has_c, skips_word;
};

/* Call it with each word in turn. True for the script. */
bool script_finder_step(struct script_finder *finder, const char *word);

#endif
