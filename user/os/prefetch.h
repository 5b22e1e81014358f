/* SPDX-License-Identifier: MIT */
#ifndef SLUICE_OS_PREFETCH_H
#define SLUICE_OS_PREFETCH_H

/* Fetches a line that is about to be written, in one exchange with its owner in place of two. */
static inline void sluice_prefetch_to_write(const void *line)
{
#ifdef __x86_64__
	/* The builtin gives only a read, unless the whole build may assume this instruction. */
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

#endif
