// SPDX-License-Identifier: MIT
/*
 * The fast path of reading a trace. Newlines are found first, so that no line waits for the one
 * before it; then each is checked and converted without a branch that depends on its contents.
 */
#include <endian.h>
#include <glib.h>
#include <sys/cdefs.h>

#include "bytes.h"
#include "format.h"

#define BLOCK 64
#define BURST 8

typedef uint16_t pairs8 __attribute__((vector_size(16)));
typedef uint8_t bytes8 __attribute__((vector_size(8)));

__cloned size_t scan_newlines(const char *text, size_t from, size_t to, uint32_t *ends)
{
	uint32_t *next = ends;

	for (size_t at = from; at < to; at += BLOCK) {
		uint64_t mask = 0;
		uint32_t *out = next;

#pragma GCC unroll 4
		for (int i = 0; i < BLOCK; i += sizeof(bytes16))
			mask |= (uint64_t)bytes_equal(text + at + i, '\n') << i;
		if (to - at < BLOCK)
			mask &= (1ull << (to - at)) - 1;
		next += __builtin_popcountll(mask);
		/* Writing more offsets than there are costs less than mispredicting how many. */
		do {
#pragma GCC unroll 8
			for (int i = 0; i < BURST; i++) {
				*out++ = at + __builtin_ctzll(mask | 1ull << 63);
				mask &= mask - 1;
			}
		} while (mask);
	}
	return next - ends;
}

/* Reads up to 16 hexadecimal digits, and returns how many. */
static __always_inline unsigned int scan_hex(const char *text, uint64_t *value)
{
	bytes16 bytes = bytes_load(text);
	bytes16 digits = (bytes16)(bytes - '0' <= 9);
	bytes16 letters = (bytes16)((bytes | 0x20) - 'a' <= 5);
	unsigned int count = __builtin_ctz(~bytes_mask(digits | letters));
	pairs8 pairs = (pairs8)((bytes + (letters & 9)) & 15);
	bytes8 packed = __builtin_convertvector((pairs << 4 | pairs >> 8) & 0xff, bytes8);

	*value = be64toh((uint64_t)packed) >> (-4 * count & 63);
	return count;
}

/* The value of eight decimal digits. A zero byte counts as the digit 0. */
static __always_inline uint64_t eight_digits(uint64_t digits)
{
	digits = (digits & 0x0f0f0f0f0f0f0f0f) * (10 << 8 | 1) >> 8;
	digits = (digits & 0x00ff00ff00ff00ff) * (100 << 16 | 1) >> 16;
	return (digits & 0x0000ffff0000ffff) * (10000ull << 32 | 1) >> 32;
}

static __always_inline uint64_t load_word(const char *text)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	return word;
}

static __always_inline bool lackey_line(const char *line, size_t length, struct access *access)
{
	/* "I  " or " L ": blanks cancel out, to leave the letter. */
	static const struct {
		char prefix[3];
		uint8_t kind;
	} kinds[32] = {
		['L' % 32] = { " L ", ACCESS_READ },
		['S' % 32] = { " S ", ACCESS_WRITE },
		['M' % 32] = { " M ", ACCESS_MODIFY },
		['I' % 32] = { "I  ", ACCESS_FETCH },
	};
	uint32_t prefix = load_word(line), known;
	size_t digits = scan_hex(line + 3, &access->address);
	size_t wide = length - digits - 5;
	uint8_t first = line[digits + 4] - '0', last = *(line + length - 1) - '0';

	memcpy(&known, &kinds[(prefix ^ prefix >> 8) % 32], sizeof(known));
	access->kind = known >> 24;
	access->size = wide * 10 * first + last;
	return known && !((known ^ prefix) << 8) && digits && line[digits + 3] == ',' &&
	       wide <= 1 && first <= 9 && last <= 9;
}

/* A carriage return or a NUL in it would be an error. */
static __always_inline bool is_short_comment(const char *text, size_t length)
{
	size_t printable = __builtin_ctz(~bytes_mask((bytes16)(bytes_load(text) >= ' ')));

	return *text == ' ' && printable >= length;
}

static __always_inline bool din_line(const char *line, size_t length, struct access *access)
{
	static const uint8_t kinds[] = { ACCESS_READ, ACCESS_WRITE, ACCESS_FETCH, ACCESS_READ };
	size_t start = line[3] == 'x' && line[2] == '0' ? 4 : 2;
	size_t digits = scan_hex(line + start, &access->address);
	uint8_t label = line[0] - '0';

	access->kind = kinds[label % 4];
	access->size = 4;
	return label < 4 && line[1] == ' ' && digits &&
	       (length == start + digits ||
		is_short_comment(line + start + digits, length - start - digits));
}

static __always_inline bool key_line(const char *line, size_t length, struct access *access)
{
	static const uint64_t powers[] = { 1,	   10,	    100,      1000,	10000,
					   100000, 1000000, 10000000, 100000000 };
	size_t digits = __builtin_ctz(~bytes_mask((bytes16)(bytes_load(line) - '0' <= 9)));

	access->kind = ACCESS_READ;
	access->size = 1;
	if (G_UNLIKELY(!digits || digits != length)) {
		digits = scan_hex(line + 2, &access->address);
		return line[0] == '0' && line[1] == 'x' && digits && length == digits + 2;
	}
	access->address = eight_digits(load_word(line) << 8 * (8 - MIN(digits, 8)));
	if (digits > 8)
		access->address = access->address * powers[digits - 8] +
				  eight_digits(load_word(line + 8) << 8 * (16 - digits));
	return true;
}

static __always_inline size_t scan(struct lines lines, uint8_t core, uint8_t drop,
				   struct access **out,
				   bool (*read_line)(const char *, size_t, struct access *))
{
	struct access *access = *out;
	uint32_t start = lines.ends[-1] + 1;
	size_t i;

	/* Bytes become numbers here by being loaded as words. */
	if (BYTE_ORDER != LITTLE_ENDIAN)
		return 0;
	for (i = 0; i < lines.count; i++) {
		const char *line = lines.text + start, *end = lines.text + lines.ends[i];
		struct access read = { .core = core };

		if (G_UNLIKELY(!read_line(line, end - line - (end[-1] == '\r'), &read)))
			break;
		*access = read;
		access += !(read.kind & drop);
		start = lines.ends[i] + 1;
	}
	*out = access;
	return i;
}

__cloned size_t scan_lackey(struct lines lines, uint8_t core, uint8_t drop, struct access **out)
{
	return scan(lines, core, drop, out, lackey_line);
}

__cloned size_t scan_din(struct lines lines, uint8_t core, uint8_t drop, struct access **out)
{
	return scan(lines, core, drop, out, din_line);
}

__cloned size_t scan_keys(struct lines lines, uint8_t core, uint8_t drop, struct access **out)
{
	return scan(lines, core, drop, out, key_line);
}
