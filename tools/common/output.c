// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sluice.h>

#include "command.h"
#include "output.h"

/* Keys need only differ within one argp. */
enum {
	OPTION_JSON = 0x100,
	OPTION_PLOT
};

/* 0, or the errno that creating a file beside @path would give. */
static int folder_error(const char *path)
{
	char *copy = realpath(path, NULL) ?: must(strdup(path));
	int error = access(dirname(copy), W_OK | X_OK) ? errno : 0;

	free(copy);
	return error;
}

static bool is_of_kind(const char *path, const struct output_kind *kind)
{
	FILE *file = fopen(path, "re");
	bool same = file && kind->matches(path, file);

	if (file)
		fclose(file);
	return same;
}

char *output_check(const char *path, const struct output_kind *kind)
{
	struct stat status;
	int error = 0;

	if (stat(path, &status))
		error = errno == ENOENT && *path ? folder_error(path) : errno;
	else if (S_ISDIR(status.st_mode))
		error = EISDIR;
	else if (access(path, W_OK))
		error = errno;
	else if ((S_ISBLK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size)) &&
		 !is_of_kind(path, kind))
		return must_format("%s exists and is not %s, so it is left alone", path,
				   kind->name);
	else if (S_ISREG(status.st_mode) && kind->replaced_by_rename)
		error = folder_error(path);
	return error ? must_format("cannot write %s: %s", path, strerror(error)) : NULL;
}

static bool is_named_svg(const char *path, FILE *file)
{
	return !strcasecmp(strrchr(path, '.') ?: "", ".svg");
}

const struct output_kind plot_kind = { .name = "named .svg", .matches = is_named_svg };

static void check_plot(const char *path)
{
	char *refusal;

	/* Under mpirun only one rank needs the folder. */
	if (sluice_launcher() && access(path, F_OK))
		return;
	refusal = output_check(path, &plot_kind);
	if (refusal)
		die(argp_err_exit_status, "--plot: %s", refusal);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	switch (key) {
	case OPTION_JSON:
		output_options.json = true;
		return 0;
	case OPTION_PLOT:
		check_plot(arg);
		output_options.plot = arg;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option json_offer[] = {
	{ "json", OPTION_JSON, NULL, 0, "print JSON", 0 },
	{},
};

static const struct argp_option plot_offer[] = {
	{ "plot", OPTION_PLOT, "F.svg", 0, "draw the results in this file", 0 },
	{},
};

const struct argp json_argp = { .options = json_offer, .parser = parse_option };
const struct argp plot_argp = { .options = plot_offer, .parser = parse_option };

const struct argp_child json_option[] = { { .argp = &json_argp }, {} };
const struct argp_child json_and_plot_options[] = { { .argp = &json_argp },
						    { .argp = &plot_argp },
						    {} };
