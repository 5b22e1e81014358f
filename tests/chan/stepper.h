/* SPDX-License-Identifier: MIT */
/* Bringing a child to a halt at any one instruction of a function. */
#ifndef SLUICE_TESTS_STEPPER_H
#define SLUICE_TESTS_STEPPER_H

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "helpers.h"

#if defined(__x86_64__) && !SANITIZED
#define CAN_STEP 1

#define MAX_STEPS 8000
#define BREAKPOINT 0xcc

/* The vDSO's begins again at each tick of the kernel, so slow single steps would never leave it. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	return syscall(SYS_clock_gettime, clock, time);
}

/* Returns a child that has halted just before @act. */
static pid_t halted_before(void (*act)(sluice_chan *), sluice_chan *chan)
{
	pid_t victim = forked();

	if (!victim) {
		CHECK(!sluice_chan_join(chan) && !ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		__asm__ volatile("int3" ::: "memory");
		act(chan);
		__asm__ volatile("ud2" ::: "memory");
	}
	CHECK(waitpid(victim, NULL, 0) == victim);
	return victim;
}

/* False once the victim has come to its end. */
static bool resume(pid_t victim, enum __ptrace_request how)
{
	int status;

	CHECK(!ptrace(how, victim, NULL, NULL) && waitpid(victim, &status, 0) == victim);
	return WSTOPSIG(status) == SIGTRAP;
}

/* Steps @victim to its end, and returns how many instructions that took. */
static int record_steps(pid_t victim, unsigned long *path)
{
	int steps = 0;

	do
		path[steps++] = ptrace(PTRACE_PEEKUSER, victim, offsetof(struct user, regs.rip), 0);
	while (steps < MAX_STEPS && resume(victim, PTRACE_SINGLESTEP));
	CHECK(steps < MAX_STEPS);
	return steps;
}

static bool first_visit(const unsigned long *path, int step)
{
	for (int i = 0; i < step; i++)
		if (path[i] == path[step])
			return false;
	return true;
}

/* Stepping all the way each time would be quadratic, so run to a breakpoint and step the rest. */
static void run_to(pid_t victim, const unsigned long *path, int step)
{
	int near = step;
	long text;

	while (!first_visit(path, near))
		near--;
	text = ptrace(PTRACE_PEEKTEXT, victim, path[near], 0);
	CHECK(!ptrace(PTRACE_POKETEXT, victim, path[near], (text & ~0xffL) | BREAKPOINT));
	if (!resume(victim, PTRACE_CONT))
		return; /* it took a shorter path, and has ended */
	ptrace(PTRACE_POKETEXT, victim, path[near], text);
	ptrace(PTRACE_POKEUSER, victim, offsetof(struct user, regs.rip), path[near]);
	while (near++ < step && resume(victim, PTRACE_SINGLESTEP))
		;
}

#else
#define CAN_STEP 0

TEST(every_instruction)
{
	SKIP(return, SANITIZED ? "the steps would be the sanitizer's" :
				 "the breakpoints are x86-64's");
}

#endif

#endif
