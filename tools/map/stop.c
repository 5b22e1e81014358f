// SPDX-License-Identifier: MIT
#include "stop.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "thread.h"

/* After a signal, even an output that nobody reads holds up the exit only so long. */
#define EXIT_WITHIN_S 5

volatile sig_atomic_t stop_signal;

/* A handler may post a semaphore but not close a channel, so a thread stands between them. */
static sem_t signalled;
static sluice_chan *stopped;

void stop_signals(sigset_t *set)
{
	struct sigaction hangup;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
}

static void on_signal(int number)
{
	if (stop_signal && (number == SIGINT || number == SIGALRM))
		_exit(128 + stop_signal);
	if (stop_signal)
		return;
	stop_signal = number;
	alarm(EXIT_WITHIN_S);
	sem_post(&signalled);
}

static void *forward(void *unused)
{
	while (sem_wait(&signalled))
		;
	sluice_chan_close(stopped, NULL);
	return NULL;
}

void stop_catch(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	sigset_t set;

	sem_init(&signalled, 0, 0);
	stopped = local_channel(1, 1);
	start_thread(forward, NULL);
	stop_signals(&set);
	sigaddset(&set, SIGALRM);
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&set, number) == 1)
			sigaction(number, &action, NULL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

struct sluice_case stop_case(void)
{
	static char nothing;

	return sluice_case_take(stopped, &nothing, sizeof(nothing));
}
