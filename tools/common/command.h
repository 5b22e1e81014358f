/* SPDX-License-Identifier: MIT */
/* Subcommands, their options, and how they fail. */
#ifndef SLUICE_TOOLS_COMMAND_H
#define SLUICE_TOOLS_COMMAND_H

#include <argp.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Exit statuses, beside EXIT_SUCCESS and EXIT_FAILURE (the work failed). */
enum {
	EXIT_USAGE = 2,
	EXIT_TIMEOUT = 124,
	/* As timeout(1) has them, for a subcommand that passes on another command's status. */
	EXIT_INTERNAL = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

/* @run gets the whole name, such as "sluice chan put", as argv[0], and returns the exit status. */
struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv);
};

/* All of main(): runs @command as @name, and fails if its output could not be written. */
int command_main(const struct command *command, const char *name, int argc, char **argv);

/*
 * Runs the one of @commands that argv[1] names, or lists them for --help. As in argp, what follows
 * a \v in @doc is printed last: the example goes there.
 */
int command_dispatch(const struct command *const *commands, size_t count, const char *doc, int argc,
		     char **argv);

/* The path of a file in libexec, malloc'd. */
char *libexec_path(const char *name);

/* One line on standard error, made printable. The _errno forms take either sign of errno. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void die_errno(int status, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Dies with the reason and the mend, unless the module is loaded and this user may use it. */
void need_module(int status);

/* These die when memory runs out. */
void *must(void *allocation) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#endif
