// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#include "command.h"
#include "output.h"
#include "text.h"

struct output_options output_options;

static const char *command_name = "sluice";

void *must(void *allocation)
{
	if (!allocation) {
		fprintf(stderr, "%s: out of memory\n", command_name);
		exit(EXIT_FAILURE);
	}
	return allocation;
}

static char *must_vformat(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = must_vformat(format, args);
	va_end(args);
	return text;
}

static void report(int error, const char *format, va_list args)
{
	char *raw = must_vformat(format, args);
	char *text = text_printable(raw);

	fflush(stdout);
	fprintf(stderr, "%s: %s%s%s\n", command_name, text, error ? ": " : "",
		error ? strerror(abs(error)) : "");
	free(text);
	free(raw);
}

void complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(0, format, args);
	va_end(args);
}

void die(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(0, format, args);
	va_end(args);
	exit(status);
}

void die_errno(int status, int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report(error, format, args);
	va_end(args);
	exit(status);
}

void need_module(int status)
{
	int error = sluice_module_status();

	if (error)
		die(status, "%s", sluice_strerror(error));
}

/* From the command in a build tree; from it once installed; from a program in libexec itself. */
char *libexec_path(const char *name)
{
	static const char *const places[] = { "libexec", "../libexec/sluice", "." };
	char *folder = realpath("/proc/self/exe", NULL);
	char *path = NULL;

	if (!folder)
		die_errno(EXIT_FAILURE, errno, "cannot read /proc/self/exe");
	*strrchr(folder, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(places) && (!path || access(path, F_OK)); i++) {
		free(path);
		path = must_format("%s/%s/%s", folder, places[i], name);
	}
	free(folder);
	return path;
}

static int run_as(const struct command *command, const char *name, int argc, char **argv)
{
	command_name = name;
	argv[0] = (char *)name;
	return command->run(argc, argv);
}

/* A full disk is an error, never a short output. */
static void check_output(void)
{
	int error = __fpending(stdout) && fflush(stdout) ? errno : 0;

	if (!ferror(stdout))
		return;
	if (error != EPIPE)
		complain("cannot write the output%s%s", error ? ": " : "",
			 error ? strerror(error) : "");
	_exit(EXIT_FAILURE);
}

/*
 * A channel or a log would take the number of a closed standard stream, and get its traffic. What
 * stands in is open the wrong way, so that it fails as the closed one would.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) != fd)
			die_errno(EXIT_FAILURE, errno, "cannot open /dev/null");
}

int command_main(const struct command *command, const char *name, int argc, char **argv)
{
	argp_err_exit_status = EXIT_USAGE;
	reserve_standard_streams();
	atexit(check_output);
	return run_as(command, name, argc, argv);
}

static void list_commands(FILE *to, const struct command *const *commands, size_t count,
			  const char *doc)
{
	const char *last = strchrnul(doc, '\v');

	fprintf(to, "Usage: %s COMMAND [ARGUMENT...]\n%.*s\n\nCommands:\n", command_name,
		(int)(last - doc), doc);
	for (size_t i = 0; i < count; i++)
		fprintf(to, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
	if (*last)
		fprintf(to, "\n%s\n", last + 1);
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "-?") ||
	       !strcmp(word, "help");
}

int command_dispatch(const struct command *const *commands, size_t count, const char *doc, int argc,
		     char **argv)
{
	if (argc < 2) {
		list_commands(stderr, commands, count, doc);
		return EXIT_USAGE;
	}
	if (asks_for_help(argv[1])) {
		list_commands(stdout, commands, count, doc);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < count; i++)
		if (!strcmp(argv[1], commands[i]->name))
			return run_as(commands[i], must_format("%s %s", command_name, argv[1]),
				      argc - 1, argv + 1);
	die(EXIT_USAGE, "no command '%s'; '%s --help' lists them", argv[1], command_name);
}
