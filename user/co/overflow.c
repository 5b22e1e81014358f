// SPDX-License-Identifier: MIT
/* Saying so when a coroutine runs into its stack's guard. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker.h"

/* Room for the largest vector registers, and for the program's own handler after ours. */
#define SIGNAL_STACK_SIZE (256 << 10)

static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int runs; /* under handler_lock */
static struct sigaction previous;

static void announce(const struct worker *worker)
{
	const struct stack_pool *pool = &worker->run->stacks;
	char text[200];
	int size = snprintf(text, sizeof(text),
			    "sluice: stack overflow in a coroutine (function %p): it needs more "
			    "than %zu KiB; see sluice_co_set_stack_size()\n",
			    worker->current ? (void *)worker->current->fn : NULL,
			    (pool->stride - pool->guard_size) >> 10);

	if (write(STDERR_FILENO, text, size) < 0)
		return;
}

/* The signal then goes where it would have gone without us. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	const struct worker *worker = sluice_worker;
	bool fault = info->si_code > 0;

	if (fault && worker && sluice_stacks_guard(&worker->run->stacks, info->si_addr))
		announce(worker);
	if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN ||
	    previous.sa_flags & SA_RESETHAND) {
		sigaction(number, &previous, NULL);
		if (!fault)
			raise(number);
	} else if (previous.sa_flags & SA_SIGINFO) {
		previous.sa_sigaction(number, info, context);
	} else {
		previous.sa_handler(number);
	}
}

static bool installed(void)
{
	struct sigaction action;

	return !sigaction(SIGSEGV, NULL, &action) && action.sa_sigaction == on_fault;
}

void sluice_overflow_catch(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	pthread_mutex_lock(&handler_lock);
	if (!runs++ && !installed())
		sigaction(SIGSEGV, &action, &previous);
	pthread_mutex_unlock(&handler_lock);
}

void sluice_overflow_release(void)
{
	pthread_mutex_lock(&handler_lock);
	if (!--runs && installed())
		sigaction(SIGSEGV, &previous, NULL);
	pthread_mutex_unlock(&handler_lock);
}

/* The handler cannot run on the stack that is full. A thread keeps a signal stack that it has. */
void sluice_overflow_enter(struct worker *worker)
{
	stack_t stack;

	if (sigaltstack(NULL, &stack) || !(stack.ss_flags & SS_DISABLE))
		return;
	stack = (stack_t){ .ss_size = SIGNAL_STACK_SIZE };
	stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (stack.ss_sp == MAP_FAILED)
		return;
	worker->signal_stack = stack;
	sigaltstack(&stack, NULL);
}

void sluice_overflow_leave(struct worker *worker)
{
	stack_t *ours = &worker->signal_stack, now;

	if (!ours->ss_sp)
		return;
	if (!sigaltstack(NULL, &now) && now.ss_sp == ours->ss_sp)
		sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	munmap(ours->ss_sp, ours->ss_size);
}
