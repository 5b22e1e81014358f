// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/command.h"
#include "source.h"

#define PIPE_SIZE (1 << 20)

static char *read_from(struct trace *trace, int fd)
{
	/* Fewer turns with the writer. It fails, harmlessly, on a file. */
	fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	return trace_read(trace, fd);
}

void source_file(struct trace *trace, const char *path)
{
	bool standard = g_str_equal(path, "-");
	int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	char *error;

	if (fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot open %s", path);
	error = read_from(trace, fd);
	if (error)
		die(EXIT_USAGE, "%s: %s", standard ? "standard input" : path, error);
	if (!standard)
		close(fd);
}

static GPid start_lackey(char **argv, bool threads, int output, int log)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *log_option = g_strdup_printf("--log-fd=%d", log);
	g_autofree char *program = g_find_program_in_path(argv[0]);
	g_auto(GStrv) words = NULL;
	GError *error = NULL;
	GPid pid;

	if (!program)
		die(EXIT_USAGE, "cannot run %s: no such program", argv[0]);
	/* A forked child has other memory at the same addresses. */
	g_strv_builder_add_many(builder, "valgrind", "--tool=lackey", "--trace-mem=yes",
				"--basic-counts=no", "--child-silent-after-fork=yes", "--vgdb=no",
				log_option, NULL);
	if (threads)
		g_strv_builder_add_many(builder, "--trace-sched=yes", "--fair-sched=yes", NULL);
	g_strv_builder_add(builder, "--");
	g_strv_builder_addv(builder, (const char **)argv);
	words = g_strv_builder_end(builder);
	if (!g_spawn_async_with_fds(NULL, words, NULL,
				    G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
					    G_SPAWN_CHILD_INHERITS_STDIN |
					    G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
				    NULL, NULL, &pid, -1, output, -1, &error))
		die(EXIT_FAILURE, "tracing a program needs Valgrind (apt install valgrind): %s",
		    error->message);
	return pid;
}

bool source_command(struct trace *trace, char **argv, int output)
{
	g_autoptr(GError) failure = NULL;
	int log[2], status;
	char *error;
	GPid pid;

	if (pipe2(log, O_CLOEXEC) || fcntl(log[1], F_SETFD, 0))
		die_errno(EXIT_FAILURE, errno, "cannot make a pipe");
	pid = start_lackey(argv, trace->cores > 1, output, log[1]);
	close(log[1]);
	error = read_from(trace, log[0]);
	if (error) {
		kill(pid, SIGKILL);
		die(EXIT_FAILURE, "Valgrind's trace: %s", error);
	}
	close(log[0]);
	if (waitpid(pid, &status, 0) < 0)
		die_errno(EXIT_FAILURE, errno, "cannot wait for Valgrind");
	if (!g_spawn_check_wait_status(status, &failure)) {
		complain("%s: %s", argv[0], failure->message);
		return false;
	}
	/* Valgrind signs off when its program exits, but not when that becomes another. */
	if (trace->last_message != trace->line)
		die(EXIT_USAGE,
		    "%s executed another program, which was not traced: name that one itself",
		    argv[0]);
	return true;
}
