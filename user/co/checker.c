// SPDX-License-Identifier: MIT
/*
 * What Valgrind and the sanitizers must know about stacks. They are found at run time, so they work
 * on a program that links the ordinary build of the library.
 */
#include <pthread.h>

#include "context.h"
#include "sanitizer.h"

enum {
	RUNNING_ON_VALGRIND = 0x1001,
	STACK_REGISTER = 0x1501,
	STACK_DEREGISTER = 0x1502
};

bool sluice_checked;

static uintptr_t ask_valgrind(uintptr_t code, uintptr_t first, uintptr_t second)
{
	return sluice_valgrind((uintptr_t[6]){ code, first, second });
}

__attribute__((constructor(101))) static void find_checkers(void)
{
	sluice_checked = __sanitizer_start_switch_fiber || __lsan_register_root_region ||
			 __tsan_switch_to_fiber || ask_valgrind(RUNNING_ON_VALGRIND, 0, 0);
}

/* AddressSanitizer says which stack it is on only at a switch, so pretend to go and come back. */
static void ask_sanitizer_for_stack(struct fiber *main_fiber)
{
	const void *bottom;
	void *fake_stack;

	__sanitizer_start_switch_fiber(&fake_stack, main_fiber->bottom, main_fiber->size);
	__sanitizer_finish_switch_fiber(fake_stack, &bottom, &main_fiber->size);
	main_fiber->bottom = (char *)bottom;
	__sanitizer_start_switch_fiber(&fake_stack, main_fiber->bottom, main_fiber->size);
	__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

/* Notes the caller's stack. In a child that a coroutine forked, that is not the thread's own. */
void sluice_checker_adopt(struct fiber *main_fiber)
{
	pthread_attr_t attributes;

	if (__tsan_get_current_fiber)
		main_fiber->race_context = __tsan_get_current_fiber();
	if (pthread_getattr_np(pthread_self(), &attributes))
		return;
	pthread_attr_getstack(&attributes, (void **)&main_fiber->bottom, &main_fiber->size);
	pthread_attr_destroy(&attributes);
	if (__sanitizer_start_switch_fiber)
		ask_sanitizer_for_stack(main_fiber);
}

/* The search for leaks must see what suspended stacks point to. */
void sluice_checker_add_roots(void *memory, size_t size)
{
	if (__lsan_register_root_region)
		__lsan_register_root_region(memory, size);
}

void sluice_checker_drop_roots(void *memory, size_t size)
{
	if (__lsan_unregister_root_region)
		__lsan_unregister_root_region(memory, size);
}

void sluice_checker_begin(struct fiber *fiber)
{
	fiber->fake_stack = NULL;
	fiber->checker_id = ask_valgrind(STACK_REGISTER, (uintptr_t)fiber->bottom,
					 (uintptr_t)(fiber + 1));
	if (__tsan_create_fiber)
		fiber->race_context = __tsan_create_fiber(0);
}

void sluice_checker_end(struct fiber *fiber, struct fiber *to)
{
	ask_valgrind(STACK_DEREGISTER, fiber->checker_id, 0);
	if (__sanitizer_start_switch_fiber)
		__sanitizer_start_switch_fiber(NULL, to->bottom, to->size);
	if (__tsan_switch_to_fiber) {
		__tsan_switch_to_fiber(to->race_context, 0);
		__tsan_destroy_fiber(fiber->race_context);
	}
}

void sluice_checker_leave(struct fiber *from, struct fiber *to)
{
	if (__sanitizer_start_switch_fiber)
		__sanitizer_start_switch_fiber(&from->fake_stack, to->bottom, to->size);
	if (__tsan_switch_to_fiber) {
		/* Stands for the store in the switch itself, which is in assembly. */
		__tsan_release(&from->sp);
		__tsan_switch_to_fiber(to->race_context, 0);
	}
}

void sluice_checker_arrive(struct fiber *fiber)
{
	if (__sanitizer_finish_switch_fiber)
		__sanitizer_finish_switch_fiber(fiber->fake_stack, NULL, NULL);
}
