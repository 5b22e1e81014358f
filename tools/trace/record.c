// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/output.h"
#include "common/text.h"
#include "reader.h"
#include "session.h"
#include "summary.h"
#include "writer.h"

#define FILE_BUFFER_SIZE (256 * 1024)
#define RECORDER_NICENESS (-10)

struct record {
	struct session session;
	const char *path;
};

static bool is_recording(const char *path, FILE *file)
{
	const char *problem;
	struct reader *reader = reader_new(file, &problem);

	if (reader)
		reader_free(reader);
	return !problem;
}

static void check_path(const char *path)
{
	static const struct output_kind recording = { .name = "a recording",
						      .matches = is_recording };
	char *refusal = output_check(path, &recording);

	if (refusal)
		die(EXIT_USAGE, "%s", refusal);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct record *record = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &record->session;
		return 0;
	case 'o':
		check_path(arg);
		record->path = arg;
		return 0;
	case ARGP_KEY_END:
		if (!record->path)
			argp_error(state, "say where to write, with -o FILE.pftrace");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp record_argp = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0, "The recording, by custom FILE.pftrace", 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = "-o FILE " SESSION_ARGUMENTS,
	.doc = "Record the context switches and tasks of a command, a process or the whole system, "
	       "for `sluice trace report` and for Perfetto.\v"
	       "Example:\n"
	       "  sudo sluice trace record -o build.pftrace -- make -j8",
	.children =
		(const struct argp_child[]){
			{ .argp = &session_argp },
			{ .argp = &session_buffer_argp },
			{},
		},
};

/* An earlier recording there is left as it is until the trace has begun. */
static FILE *open_output(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	if (fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot write %s", path);
	return must(fdopen(fd, "w"));
}

static int run(int argc, char **argv)
{
	static char buffer[FILE_BUFFER_SIZE];
	struct record record = {};
	struct session *session = &record.session;
	const struct round *round;
	struct totals totals = {};
	struct writer *writer;
	uint64_t events = 0;
	int error = 0, status;
	off_t size;
	FILE *file;

	argp_parse(&record_argp, argc, argv, ARGP_IN_ORDER, NULL, &record);
	session_open(session);
	file = open_output(record.path);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	session_start(session);
	/* A pipe or a device has no length to cut. */
	if (ftruncate(fileno(file), 0) && errno != EINVAL)
		error = errno;
	/* So as to keep up on a crowded machine. The command has not inherited this. */
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);

	writer = writer_new(file, capture_info(session->capture));
	/* After an error the command still runs to its end: its work matters more than its trace. */
	while ((round = session_next(session))) {
		error = error ?: writer_add(writer, round, session->ended);
		events += round_size(round);
		totals = round->totals;
	}
	writer_free(writer);
	size = ftello(file);
	if (fclose(file))
		error = error ?: errno;

	if (!error)
		complain("wrote %" PRIu64 " events to %s (%s)", events, record.path,
			 size < 0 ? "a pipe" : format_size(size).text);
	complain_of_losses(&totals, capture_info(session->capture));
	status = session_close(session);
	if (error)
		die_errno(session->options.failure_status, error, "%s is incomplete", record.path);
	return status;
}

const struct command record_command = { "record", "write a trace to a file", run };
