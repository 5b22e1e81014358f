// SPDX-License-Identifier: MIT
#include <sys/stat.h>

#include "../helpers.h"
#include "common/supervisor.h"

#define WORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define SHELL(script) WORDS("sh", "-c", script)

static char output[4096];
static size_t output_size;

static void init(unsigned int flags, const sigset_t *stop_signals)
{
	static bool done;

	CHECK(done || !supervisor_init(flags, stop_signals));
	done = true;
}

static void start(struct run *run, struct run_spec spec)
{
	init(0, NULL);
	spec.fds[1] = spec.fds[2] = RUN_CAPTURE;
	output_size = 0;
	CHECK(!supervisor_start(run, &spec));
}

/* Reads a few bytes at a time, so that the command ends while some are unread. */
static void await(struct run *run, enum run_event wanted)
{
	enum run_event event;

	do {
		event = supervisor_wait(run, NULL, 0, SLUICE_FOREVER);
		if (event <= RUN_STDERR)
			output_size += supervisor_read(run, event, output + output_size, 16);
		output[output_size] = '\0';
	} while (event != wanted);
}

static struct run run_to_end(struct run_spec spec)
{
	struct run run;

	start(&run, spec);
	await(&run, RUN_CLOSED);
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
	char folder[] = "/tmp/supervisor-XXXXXX", path[64];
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
	EXPECT_EQ(run_to_end((struct run_spec){ .argv = SHELL("kill -PIPE $$") }).status, SIGPIPE);
}

TEST(signals_are_inherited_on_request)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	signal(SIGUSR2, SIG_IGN);
	init(SUPERVISOR_INHERIT_SIGNALS, NULL);
	run_to_end((struct run_spec){ .argv = WORDS("env", "--list-signal-handling", "true") });
	EXPECT_TRUE(strstr(output, "USR1       (10): BLOCK"));
	EXPECT_TRUE(strstr(output, "USR2       (12): IGNORE"));
	EXPECT_FALSE(strstr(output, "CHLD"));
}

TEST(a_command_ends_before_its_children_do)
{
	struct run run;
	int go[2];

	ASSERT_EQ(pipe2(go, O_CLOEXEC), 0);
	start(&run, (struct run_spec){ .argv = SHELL("exec 3<&0; (cat <&3; echo late) & seq 20"),
				       .fds = { go[0] } });
	await(&run, RUN_ENDED);
	EXPECT_EQ(output_size, 51);
	EXPECT_TRUE(supervisor_has_descendants(&run));
	EXPECT_EQ(supervisor_wait(&run, NULL, 0, sluice_now()), RUN_IDLE);
	close(go[1]);
	await(&run, RUN_CLOSED);
	EXPECT_STREQ(output + 51, "late\n");
}

TEST(a_timeout_ends_the_command)
{
	struct run run =
		run_to_end((struct run_spec){ .argv = WORDS("sleep", "999"), .timeout = 100 * MS });

	EXPECT_TRUE(run.timed_out);
	EXPECT_EQ(run.status, SIGTERM);
}

/* The daemon leaves the session, loses its parent, ignores SIGTERM and keeps forking. */
TEST(a_stop_signal_ends_everything)
{
	struct run run;
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	init(SUPERVISOR_GUARD, &stop);
	start(&run,
	      (struct run_spec){ .argv = SHELL("(setsid sh -c \"trap '' TERM; echo;"
					       " while :; do (sleep 999 &); sleep 0.1; done\" &);"
					       " sleep 999") });
	await(&run, RUN_STDOUT);
	kill(getpid(), SIGTERM);
	await(&run, RUN_ENDED);
	EXPECT_FALSE(supervisor_output_is_open(&run));
	EXPECT_EQ(run.status, SIGTERM);
	EXPECT_TRUE(run.stopping && !run.timed_out);
}

TEST(a_flood_hides_no_descriptor)
{
	struct pollfd always = { .fd = open("/dev/null", O_RDONLY), .events = POLLIN };
	enum run_event event;
	struct run run;

	start(&run, (struct run_spec){ .argv = WORDS("yes") });
	await(&run, RUN_STDOUT);
	while ((event = supervisor_wait(&run, &always, 1, SLUICE_FOREVER)) != RUN_READY)
		supervisor_read(&run, event, output, 1);
	supervisor_close(&run);
	await(&run, RUN_CLOSED);
	EXPECT_EQ(run.status, SIGPIPE);
}

TEST(counts_time_and_memory)
{
	struct run run = run_to_end((struct run_spec){
		.argv = SHELL("dd if=/dev/zero of=/dev/null bs=32M count=1 status=none; true") });

	EXPECT_GT(run.cpu_time, 0);
	EXPECT_GE(run.peak_memory, 32 << 20);
	EXPECT_FALSE(supervisor_has_descendants(&run));
}

TEST(statuses_in_words)
{
	EXPECT_EQ(0, strcmp(describe_status(W_EXITCODE(3, 0)).text, "exit 3"));
	EXPECT_EQ(0, strcmp(describe_status(SIGSEGV | WCOREFLAG).text, "killed by SIGSEGV"));
	EXPECT_EQ(0, strcmp(describe_status(40).text, "killed by signal 40"));
}

TEST(the_group_dies_with_a_killed_supervisor)
{
	int ends[2];
	pid_t parent;

	ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
	parent = CHILD({
		struct run_spec spec = { .argv = SHELL("sleep 999 & echo; wait"),
					 .fds = { 0, ends[1], 2 } };
		struct run run;

		CHECK(!supervisor_init(SUPERVISOR_GUARD, NULL) && !supervisor_start(&run, &spec));
		pause();
	});
	close(ends[1]);
	ASSERT_EQ(read(ends[0], output, 1), 1);
	slay(parent);
	EXPECT_EQ(poll(&(struct pollfd){ .fd = ends[0] }, 1, LONG / MS), 1);
}

TEST_HARNESS_MAIN
