/* SPDX-License-Identifier: MIT */
/*
 * A 128-bit hash that tells inputs apart. `sluice map` must build with libc alone, which has none.
 * Job logs and the names of saved results hold such hashes, so it must never change.
 */
#ifndef SLUICE_TOOLS_MAP_HASH_H
#define SLUICE_TOOLS_MAP_HASH_H

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef unsigned __int128 hash_t;

/* Each step can be undone, so bytes that differ in one word never collide. */
static inline hash_t hash_step(hash_t hash, uint64_t word)
{
	/* The fractions of the golden ratio and of the square root of 3: odd, and with no pattern. */
	hash = (hash ^ word) * ((hash_t)0x9e3779b97f4a7c15 << 64 | 0xbb67ae8584caa73b);
	return hash ^ hash >> 64;
}

/* Bytes of different kinds take different @seeds. */
static inline hash_t hash_bytes(const char *bytes, size_t size, uint64_t seed)
{
	hash_t hash = hash_step(hash_step(1, seed), size);
	uint64_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hash_step(hash, le64toh(word));
	}
	word = 0;
	memcpy(&word, bytes, size);
	return hash_step(hash_step(hash, le64toh(word)), 0);
}

struct hash_text {
	char text[33];
};

static inline struct hash_text hash_text(hash_t hash)
{
	struct hash_text digits;

	snprintf(digits.text, sizeof(digits.text), "%016" PRIx64 "%016" PRIx64,
		 (uint64_t)(hash >> 64), (uint64_t)hash);
	return digits;
}

#endif
