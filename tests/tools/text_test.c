// SPDX-License-Identifier: MIT
/* Sizes, times, figures and users' bytes, as the command reads and shows them. */
#include "common/spread.h"
#include "common/text.h"
#include "helpers.h"

TEST(sizes)
{
	static const char *const same[] = { "4096", "4k", "4K", "4KiB", "4kB", "4 KiB", "4096B" };
	static const char *const bad[] = { "", "k", "-1", "1.5", "4x", "4kk", "nan", " 4" };
	uint64_t bytes;

	for (int i = 0; i < ARRAY_SIZE(same); i++)
		EXPECT_TRUE(!parse_size(same[i], &bytes) && bytes == 4096);
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, parse_size(bad[i], &bytes));
	EXPECT_TRUE(!parse_size("1.5M", &bytes) && bytes == 3 << 19);
	EXPECT_EQ(-ERANGE, parse_size("99999999T", &bytes));
	EXPECT_EQ(0, strcmp("1.5 MiB", format_size(3 << 19).text));
	EXPECT_EQ(0, strcmp("1000 B", format_size(1000).text));
}

TEST(times)
{
	int64_t ns;

	EXPECT_TRUE(!parse_time("0.5", &ns) && ns == 500 * MS);
	EXPECT_TRUE(!parse_time("500ms", &ns) && ns == 500 * MS);
	EXPECT_TRUE(!parse_time("2m", &ns) && ns == 120000 * MS);
	EXPECT_EQ(-EINVAL, parse_time("2M", &ns));
	EXPECT_EQ(-EINVAL, parse_time("0,5", &ns));
	EXPECT_EQ(-ERANGE, parse_time("1e30", &ns));
	EXPECT_EQ(0, strcmp("1 ms", format_time(999.9e-6).text));
}

TEST(bytes_stay_text)
{
	char *printable = text_printable("\xc3\xa9\x1b[0m\xff\xc2\x9b\n");
	char *valid = text_valid("\xc3\xa9\n\xff");

	EXPECT_STREQ("\xc3\xa9\\x1b[0m\\xff\\xc2\\x9b\\x0a", printable);
	EXPECT_STREQ("\xc3\xa9\n\\xff", valid);
	free(printable);
	free(valid);
}

TEST(quartiles)
{
	static const double values[] = { 7, 1, 3, 11, 5 };
	struct spread odd = spread_of(values, 5), even = spread_of(values, 4);

	EXPECT_TRUE(odd.min == 1 && odd.low == 3 && odd.median == 5 && odd.high == 7);
	EXPECT_TRUE(even.min == 1 && even.low == 2.5 && even.median == 5 && even.high == 8);
	EXPECT_TRUE(median_of(values, 1) == 7);
}

TEST_HARNESS_MAIN
