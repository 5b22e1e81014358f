// SPDX-License-Identifier: MIT
#include "kselftest_harness.h"
#include "reading.h"
#include "soak.h"

TEST(spellings)
{
	static const char *const cases[][2] = {
		{ " L 10,4\n S 7ff000398,16\nI  0400,3\n M 20,1\n",
		  "0L10,4 0S7ff000398,16 0I400,3 0M20,1 " },
		{ " L 0,1\n L ffffffffffffffff,8\n S 0XFFFFFFFFFFFFFFFe,8",
		  "0L0,1 0Lffffffffffffffff,8 0Sfffffffffffffffe,8 " },
		{ "\xef\xbb\xbf L aB,1\r\n l 0xAb,1\r\n\r\nL\t00000000000000000ab , 1 \r\n",
		  "0Lab,1 0Lab,1 0Lab,1 " },
		{ "==12== Lackey\n==12==\n L 1,1\n--12-- note\nSB 0400\n# why\n S 2,128 # so\n",
		  "0L1,1 0S2,128 " },
		{ "3 S 8,8\n0 L 8,8\n", "3S8,8 0L8,8 " },
		{ " L 1,1\n--9--   SCHED[3]:  acquired lock (x)\n L 2,1\n L 3,1\n",
		  "0L1,1 2L2,1 2L3,1 " },
		{ "0 1f\n1 0x2F\n2 400170 8fa40000\n3 4 a comment\n",
		  "0L1f,4 0S2f,4 0I400170,4 0L4,4 " },
		{ "r 1f 10\nw 0x20 0x8\ni 4\n", "0L1f,16 0S20,8 0I4,4 " },
		{ "010\n010\n1234567890123456\n18446744073709551615\n0xfF\r\n 7 ",
		  "0La,1 0La,1 0L462d53c8abac0,1 0Lffffffffffffffff,1 0Lff,1 0L7,1 " },
		{ "0x401000: W 0x7ffc0008\n0x401004: R 0x10  8   0x2a\n#eof\n",
		  "0S7ffc0008,4 0L10,8 " },
		{ "s 0x1fffff78\nl 1fffff80 3\n", "0S1fffff78,4 0L1fffff80,4 " },
		{ "Title, \n\"op\";Key\r\n\"a;b\"; 7\n;\nc;\"0x10\"\n", "0L7,1 0L10,1 " },
		{ "time\tkey\n\t7\n", "0L7,1 " },
		{ "0 1\n1 9\n", "0L1,4 0S9,4 " },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_autofree char *got = read_trace(cases[i][0], strlen(cases[i][0]), NULL);

		EXPECT_STREQ(cases[i][1], got);
	}
}

TEST(a_bad_line_is_named)
{
	static const char *const cases[][2] = {
		{ " L 1,1\n\n X 1,1\n", "line 3: the operation" },
		{ " L 1,1\n L 1g,1\n", "line 2: the address" },
		{ " L 1,1\n L 10000000000000000,1\n", "line 2: the address" },
		{ " L 1,1\n L -1,1\n", "line 2: the address" },
		{ " L 1,1\n L 7ff0", "line 2: a comma" },
		{ " L 1,1\n L 1,\n", "line 2: the size" },
		{ " L 1,1\n L 1,1 L 2,1\n", "line 2: there is more" },
		{ "0 L 1,1\n4 L 1,1\n", "line 2: there is no such core" },
		{ "0 1\n4 0\n", "line 2: flush" },
		{ "0 1\n7 0\n", "line 2: the label" },
		{ "1\n18446744073709551616\n", "line 2: a key" },
		{ "1\n1f\n", "line 2: a key" },
		{ "1\n1.5\n", "line 2: a key" },
		{ "1\r2\r3\r", "line 1: lines must end" },
		{ "hello you\n", "line 1: not a record of any format" },
		{ "hello\n", "line 1: a key" },
		{ "0 10\n", "its first addresses" },
		{ "0x1: R 0x1\n0x1: X 0x1\n", "line 2: the operation" },
		{ "l 0x1\nr 0x1\n", "line 2: the operation" },
		{ "a,b\n", "line 1: say which column" },
		{ "a,key\n1,2\n3\n", "line 3: the row has no key" },
		{ "a,key\n1,\"2\n", "line 2: a quote" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_autofree char *got = read_trace(cases[i][0], strlen(cases[i][0]), NULL);
		g_autofree char *start = g_strndup(got, strlen(cases[i][1]));

		EXPECT_STREQ(cases[i][1], start);
	}
}

TEST(lines_are_counted_across_buffers)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *endless = g_strnfill(1 << 20, '1'), *got = NULL;

	for (int i = 0; i < 99999; i++)
		g_string_append_printf(text, "%s%d\n", i % 1000 ? "" : " ", i);
	g_string_append(text, endless);
	got = read_trace(text->str, text->len, NULL);
	EXPECT_TRUE(g_str_has_prefix(got, "line 100000: longer than"));
}

static void append_record(GString *text, GRand *rand, int format)
{
	static const char *const operations[] = { " L ", " S ", " M ", "I  " };
	uint64_t address = ((uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand)) >>
			   g_rand_int(rand) % 64;
	unsigned int kind = g_rand_int(rand) % 4;
	bool other = g_rand_int(rand) % 4 == 0;

	if (format == 0)
		g_string_append_printf(text, other ? "%s%" PRIX64 ",%u" : "%s%08" PRIx64 ",%u",
				       operations[kind], address, g_rand_int(rand) % 120);
	else if (format == 1)
		g_string_append_printf(text, other ? "%u %#" PRIx64 " 4" : "%u %" PRIx64, kind,
				       address);
	else
		g_string_append_printf(text, other ? "%#" PRIx64 : "%" PRIu64, address);
	g_string_append(text, g_rand_int(rand) % 4 ? "\n" : "\r\n");
}

/* The formats that have a fast path come first. */
#define SCANNED (FORMAT_KEYS + 1)

TEST(the_fast_path_agrees_with_the_grammar)
{
	static const char near_misses[] = " \t\r\n,#/:@`09afgAFGxXLSMI\xff";

	for (unsigned int seed = 0; seed < seeds(20000); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(GString) text = g_string_new(NULL);
		int format = seed % SCANNED, records = seed < 2 * SCANNED ? 30000 : 2;

		while (records--)
			append_record(text, rand, format);
		if (seed >= SCANNED)
			text->str[g_rand_int_range(rand, 0, text->len)] =
				near_misses[g_rand_int_range(rand, 0, sizeof(near_misses))];
		ASSERT_TRUE(paths_agree(text->str, text->len, &formats[format]))
		{
			TH_LOG("seed %u", seed);
		}
	}
}

TEST_HARNESS_MAIN
