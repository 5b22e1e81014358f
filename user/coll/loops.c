// SPDX-License-Identifier: MIT
/* Chooses the vector instructions at run time. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <sluice.h>

#include "loops.h"
#include "os/util.h"

#ifdef __x86_64__
typedef char half_line __attribute__((vector_size(32), aligned(1), may_alias));
typedef char whole_line __attribute__((vector_size(64), aligned(1), may_alias));

static inline __attribute__((target("avx2"))) void stream_halves(void *to, const void *from)
{
	for (int i = 0; i < 2; i++)
		__asm__("vmovntdq %1, %0"
			: "=m"(((half_line *)to)[i])
			: "v"(((const half_line *)from)[i]));
}

static inline __attribute__((target("avx512f"))) void stream_whole(void *to, const void *from)
{
	__asm__("vmovntdq %1, %0" : "=m"(*(whole_line *)to) : "v"(*(const whole_line *)from));
}

/* Only whole lines can go past the caches. */
static inline __attribute__((always_inline)) void *stream_with(
	void (*stream_line)(void *to, const void *from), void *to, const void *from, size_t bytes)
{
	size_t at = MIN(-(uintptr_t)to % CACHE_LINE, bytes);
	size_t end = bytes - (bytes - at) % CACHE_LINE;

	if (at)
		memcpy(to, from, at);
	for (; at < end; at += CACHE_LINE)
		stream_line(to + at, from + at);
	if (end < bytes)
		memcpy(to + end, from + end, bytes - end);
	return to;
}

static __attribute__((target("avx2"))) void *stream_avx2(void *to, const void *from, size_t bytes)
{
	return stream_with(stream_halves, to, from, bytes);
}

static __attribute__((target("avx512f"))) void *stream_avx512(void *to, const void *from,
							      size_t bytes)
{
	return stream_with(stream_whole, to, from, bytes);
}

/* Every CPU with AVX2 has F16C. */
static unsigned int widest_supported(void)
{
	__builtin_cpu_init();
	if (!__builtin_cpu_supports("avx2"))
		return 0;
	return 1 + (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
		    __builtin_cpu_supports("avx512vl"));
}
#else
static unsigned int widest_supported(void)
{
	return 0;
}
#endif

static const struct loops by_width[] = {
	{ "portable", &sluice_reduce_portable, &coll_loops_portable, .stream = memcpy },
#ifdef __x86_64__
	{ "avx2", &sluice_reduce_avx2, &coll_loops_avx2, .stream = stream_avx2 },
	{ "avx512", &sluice_reduce_avx512, &coll_loops_avx512, .stream = stream_avx512 },
#endif
};

static struct loops chosen;

static void choose(void)
{
	const struct loops *widest = &by_width[widest_supported()], *loops = by_width;
	const char *limit = getenv("SLUICE_ISA") ?: "";

	while (loops < widest && strcmp(loops->name, limit) != 0)
		loops++;
	chosen = *loops;
	chosen.copy = loops->group->copy;
}

const struct loops *coll_loops(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose);
	return &chosen;
}

const char *sluice_vector_isa(void)
{
	return coll_loops()->name;
}
