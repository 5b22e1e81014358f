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

/* 0, or the errno that creating @path would give. It leaves nothing behind. */
static int why_unwritable(const char *path)
{
	struct stat status;
	char *copy;
	int error;

	if (!stat(path, &status))
		return S_ISDIR(status.st_mode) ? EISDIR : access(path, W_OK) ? errno : 0;
	if (errno != ENOENT || !*path)
		return errno;
	copy = must(strdup(path));
	error = access(dirname(copy), W_OK) ? errno : 0;
	free(copy);
	return error;
}

/* A slip such as `--plot app.trace` must not cost the user that file. */
static bool holds_other_data(const char *path)
{
	const char *suffix = strrchr(path, '.');
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size &&
	       strcasecmp(suffix ?: "", ".svg");
}

/* Now, and not after minutes of measuring; but under mpirun only one rank needs the folder. */
static void check_plot(const char *path)
{
	int error = sluice_launcher() ? 0 : why_unwritable(path);

	if (error)
		die_errno(argp_err_exit_status, error, "cannot write %s", path);
	if (holds_other_data(path))
		die(argp_err_exit_status,
		    "--plot: %s exists and is not named .svg, so it is left alone", path);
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
