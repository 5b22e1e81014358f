// SPDX-License-Identifier: MIT
#include "late.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/compat.h"
#include "printer.h"
#include "saved.h"

#define PRINTING 0
#define TO_THE_END 0

/* The relay's descriptors. */
enum {
	FIRST_PIPE = 3,
	LOCKS = FIRST_PIPE + 2,
	NR_FDS
};

static int locks;
static bool any_released;

void late_init(void)
{
	locks = memfd_create("sluice-map", MFD_CLOEXEC);
	if (locks < 0)
		die_errno(EXIT_FAILURE, errno, "cannot make a file in memory");
}

static void set_lock(short type, uint64_t start, uint64_t length)
{
	struct flock lock = { .l_type = type, .l_start = (off_t)start, .l_len = (off_t)length };

	while (fcntl(locks, F_SETLKW, &lock) && errno == EINTR)
		;
}

void late_hold_relays(void)
{
	set_lock(F_WRLCK, PRINTING + 1, TO_THE_END);
}

/* The earlier jobs' bytes go too, or the kernel's list of ranges would grow with each relay. */
void late_release_relay(uint64_t number, uint64_t first_unprinted)
{
	any_released = true;
	set_lock(F_UNLCK, number, 1);
	set_lock(F_UNLCK, PRINTING, first_unprinted);
}

void late_pause(void)
{
	if (any_released)
		set_lock(F_WRLCK, PRINTING, 1);
}

void late_resume(void)
{
	if (any_released)
		set_lock(F_UNLCK, PRINTING, 1);
}

/* Leaves the worker's session, signals and descriptors behind. */
static void detach(const int pipes[2])
{
	int kept[] = { pipes[0], pipes[1], locks };
	sigset_t none;

	setsid();
	prctl(PR_SET_NAME, "map-relay");
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		kept[i] = fcntl(kept[i], F_DUPFD, NR_FDS);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		dup2(kept[i], FIRST_PIPE + (int)i);
	locks = LOCKS;
	closefrom(NR_FDS);
	close(STDIN_FILENO);
	/* A Ctrl-C that came meanwhile was meant for the worker. */
	signal(SIGINT, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns false at the end of the pipe. Our stream is then closed too, for its reader's sake. */
static bool relay_some(int from, struct printer *printer, int saved)
{
	static char bytes[64 * 1024];
	ssize_t got = read(from, bytes, sizeof(bytes));
	int error = got > 0 && saved >= 0 ? write_all(saved, bytes, got) : 0;

	if (error)
		output_failed(error);
	set_lock(F_WRLCK, PRINTING, 1);
	if (got > 0)
		printer_write(printer, bytes, got);
	else
		printer_close(printer);
	set_lock(F_UNLCK, PRINTING, 1);
	if (got <= 0)
		close(printer->fd);
	return got > 0;
}

static _Noreturn void relay(const struct job_values *job, const char *folder)
{
	struct printer printers[2];
	struct pollfd pipes[2];
	int saved[2], nr_open = 2;

	set_lock(F_RDLCK, job->number, 1);
	set_lock(F_UNLCK, job->number, 1);
	for (int i = 0; i < 2; i++) {
		pipes[i] = (struct pollfd){ .fd = FIRST_PIPE + i, .events = POLLIN };
		printer_open(&printers[i], STDOUT_FILENO + i, job->inputs, true);
		saved[i] = *folder ? saved_reopen(folder, i) : -1;
	}
	while (nr_open) {
		poll(pipes, 2, -1);
		for (int i = 0; i < 2; i++) {
			if (pipes[i].revents && !relay_some(pipes[i].fd, &printers[i], saved[i])) {
				pipes[i].fd = -1;
				nr_open--;
			}
		}
	}
	_exit(EXIT_SUCCESS);
}

bool late_start_relay(const int pipes[2], const struct job_values *job, const char *folder)
{
	/* A pipe that has closed is replaced by one that is at its end. */
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	pid_t pid = null < 0 ? -1 : fork();

	if (pid) {
		close(null);
		return pid > 0;
	}
	detach((int[]){ pipes[0] < 0 ? null : pipes[0], pipes[1] < 0 ? null : pipes[1] });
	relay(job, folder);
}
