/* SPDX-License-Identifier: MIT */
/*
 * Decimal numbers, eight digits at a time. Reading is most of a short job, and strtod() would be
 * most of reading. The text needs TEXT_PADDING.
 */
#ifndef TRAIN_NUMBER_H
#define TRAIN_NUMBER_H

#include <endian.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Sums of squares of such values cannot overflow. */
#define MAX_VALUE 1e100

#define EACH_BYTE(value) (0x0101010101010101ULL * (value))

static const uint64_t powers_of_ten[] = { 1,	  10,	   100,	     1000,     10000,
					  100000, 1000000, 10000000, 100000000 };

/* Returns how many of the next eight bytes are leading digits, and sets @value to their number. */
static inline unsigned int scan_word(const char *at, uint64_t *value)
{
	uint64_t word, others;
	unsigned int count;

	memcpy(&word, at, sizeof(word));
	word = le64toh(word) ^ EACH_BYTE('0');
	others = (word | (word + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
	count = others ? __builtin_ctzll(others) / 8 : 8;
	/* In two shifts, because one of 64 bits is undefined. Then join neighbours, three times. */
	word = word << (32 - 4 * count) << (32 - 4 * count);
	word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
	word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
	*value = word * (1 + (10000ULL << 32)) >> 32;
	return count;
}

/* Appends the digits at @at to @value, which wraps after 19 of them. Returns their end. */
static inline const char *scan_digits(const char *at, uint64_t *value)
{
	unsigned int count;
	uint64_t part;

	do {
		count = scan_word(at, &part);
		*value = *value * powers_of_ten[count] + part;
		at += count;
	} while (count == 8);
	return at;
}

/* For any number, at the speed of strtod(). */
const char *scan_long_number(const char *at, char point, double *value);

/*
 * Returns the end of the number at @at, or NULL if there is none or it is beyond MAX_VALUE. Up to
 * 15 digits are rounded correctly, and more to within two units in the last place.
 */
static inline __attribute__((always_inline)) const char *scan_number(const char *at, char point,
								     double *value)
{
	static const double scales[] = { 1e0,  1e1,  1e2,  1e3,	 1e4,  1e5,  1e6,  1e7,
					 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
					 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };
	static const double signs[] = { 1, -1 };
	bool negative = *at == '-';
	const char *start = at + (negative | (*at == '+')), *end, *fraction;
	uint64_t mantissa = (uint8_t)(*start - '0'), exponent = 0;
	int64_t digits, scale = 0;

	if (mantissa <= 9 && (uint8_t)(start[1] - '0') > 9) {
		end = start + 1;
		digits = 1;
	} else {
		mantissa = 0;
		end = scan_digits(start, &mantissa);
		digits = end - start;
	}
	if (*end == point) {
		fraction = end + 1;
		end = scan_digits(fraction, &mantissa);
		scale = fraction - end;
		digits -= scale;
	}
	if ((*end | 0x20) == 'e') {
		const char *power = end + 1 + (end[1] == '-' || end[1] == '+');
		unsigned int count = scan_word(power, &exponent);

		if (!count || count == 8)
			return NULL;
		scale += end[1] == '-' ? -exponent : exponent;
		end = power + count;
	}
	if (__builtin_expect(!digits || digits > 19 || scale < -22 || scale > 22, 0))
		return digits ? scan_long_number(at, point, value) : NULL;
	*value = signs[negative] *
		 (scale <= 0 ? mantissa / scales[-scale] : mantissa * scales[scale]);
	return end;
}

#endif
