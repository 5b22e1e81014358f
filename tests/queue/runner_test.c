// SPDX-License-Identifier: MIT
#include <sys/stat.h>

#include "../helpers.h"
#include "common/runner.h"

#define WORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define SHELL(script) WORDS("sh", "-c", script)

static char output[4096];

/* Starts the command with both outputs on a pipe, and returns the other end. */
static int start(struct run *run, struct run_spec spec)
{
	int ends[2];

	CHECK(!pipe2(ends, O_CLOEXEC));
	spec.fds[1] = spec.fds[2] = ends[1];
	CHECK(!runner_start(run, &spec));
	close(ends[1]);
	return ends[0];
}

/* Returns only once every process that has the pipe is gone. */
static void drain(int fd)
{
	size_t size = 0;
	ssize_t got;

	while ((got = read(fd, output + size, sizeof(output) - 1 - size)) > 0)
		size += got;
	output[size] = '\0';
	close(fd);
}

static struct run run_to_end(struct run_spec spec)
{
	struct run run;
	int fd = start(&run, spec);

	CHECK(!runner_wait(&run, NULL, 0));
	drain(fd);
	return run;
}

#define STATUS_OF(...) WEXITSTATUS(run_to_end((struct run_spec){ __VA_ARGS__ }).status)

TEST(words_arrive_unchanged)
{
	EXPECT_EQ(STATUS_OF(.argv = WORDS("printf", "[%s]", "a b", "$x\n'", "", "-\xff")), 0);
	EXPECT_STREQ(output, "[a b][$x\n'][][-\xff]");
}

TEST(finds_programs_as_a_shell_does)
{
	char folder[] = "/tmp/runner-XXXXXX", path[64];
	int fd;

	ASSERT_TRUE(mkdtemp(folder) && !chdir(folder));
	snprintf(path, sizeof(path), "PATH=/absent:%s", folder);
	fd = open("script", O_WRONLY | O_CREAT, 0644);
	dprintf(fd, "echo $1; exit 7\n");
	close(fd);

	EXPECT_EQ(STATUS_OF(.argv = WORDS("script\033")), 127);
	EXPECT_STREQ(output, "sluice: script?: command not found\n");
	EXPECT_EQ(STATUS_OF(.argv = WORDS("script"), .envp = WORDS(path)), 126);
	chmod("script", 0755);
	EXPECT_EQ(STATUS_OF(.argv = WORDS("script", "word"), .envp = WORDS(path)), 7);
	EXPECT_STREQ(output, "word\n");
	EXPECT_EQ(STATUS_OF(.argv = WORDS("script"), .envp = WORDS("PATH=/absent:")), 7);
	EXPECT_EQ(unlink("script") || rmdir(folder), 0);
}

TEST(signals_start_as_by_default)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	ASSERT_EQ(runner_init(0), 0);
	EXPECT_EQ(run_to_end((struct run_spec){ .argv = SHELL("kill -PIPE $$") }).status, SIGPIPE);
}

TEST(a_timeout_ends_the_group)
{
	struct run run = run_to_end(
		(struct run_spec){ .argv = SHELL("sleep 999 & sleep 999"), .timeout = 100 * MS });

	EXPECT_TRUE(run.timed_out);
	EXPECT_EQ(run.status, SIGTERM);
}

TEST(a_deaf_command_is_killed)
{
	struct run run;
	int fd = start(&run, (struct run_spec){ .argv = SHELL("trap '' TERM; echo; sleep 999") });

	ASSERT_EQ(runner_wait(&run, &(struct pollfd){ .fd = fd, .events = POLLIN }, 1), 1);
	runner_stop(&run, SIGTERM);
	ASSERT_EQ(runner_wait(&run, NULL, 0), 0);
	drain(fd);
	EXPECT_EQ(run.status, SIGKILL);
	EXPECT_FALSE(run.timed_out);
}

TEST(endings_in_words)
{
	EXPECT_EQ(0, strcmp(runner_ending(W_EXITCODE(3, 0)).text, "exit 3"));
	EXPECT_EQ(0, strcmp(runner_ending(SIGSEGV | WCOREFLAG).text, "killed by SIGSEGV"));
	EXPECT_EQ(0, strcmp(runner_ending(40).text, "killed by signal 40"));
}

TEST(the_group_dies_with_a_killed_parent)
{
	int ends[2];
	pid_t parent;

	ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
	parent = CHILD({
		struct run_spec spec = { .argv = SHELL("sleep 999 & echo; wait"),
					 .fds = { 0, ends[1], 2 } };
		struct run run;

		CHECK(!runner_init(1) && !runner_start(&run, &spec));
		pause();
	});
	close(ends[1]);
	ASSERT_EQ(read(ends[0], output, 1), 1);
	slay(parent);
	EXPECT_EQ(poll(&(struct pollfd){ .fd = ends[0] }, 1, LONG / MS), 1);
}

TEST_HARNESS_MAIN
