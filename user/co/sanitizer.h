/* SPDX-License-Identifier: MIT */
/* The sanitizers' interface. Each of these is NULL in a program without them. */
#ifndef SLUICE_CO_SANITIZER_H
#define SLUICE_CO_SANITIZER_H

#include <stddef.h>

#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
OPTIONAL void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
OPTIONAL void __lsan_register_root_region(const void *memory, size_t size);
OPTIONAL void __lsan_unregister_root_region(const void *memory, size_t size);
OPTIONAL void *__tsan_get_current_fiber(void);
OPTIONAL void *__tsan_create_fiber(unsigned int flags);
OPTIONAL void __tsan_destroy_fiber(void *fiber);
OPTIONAL void __tsan_switch_to_fiber(void *fiber, unsigned int flags);
OPTIONAL void __tsan_release(void *address);

#endif
