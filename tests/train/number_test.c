// SPDX-License-Identifier: MIT
/* The quick scanner of numbers, against strtod(). */
#include <float.h>
#include <kselftest_harness.h>

#include "labs/train/number.h"
#include "labs/train/source.h"

static const char *scan(const char *text, char point, double *value)
{
	static char padded[1024 + TEXT_PADDING];
	const char *end;

	memset(padded, '7', sizeof(padded));
	snprintf(padded, 1024, "%s", text);
	end = scan_number(padded, point, value);
	return end ? text + (end - padded) : NULL;
}

TEST(agrees_with_strtod)
{
	char text[256];
	double value = 0;

	srand48(1);
	for (int i = 0; i < 200000; i++) {
		int digits = 1 + i % 24;
		double exact = (drand48() - 0.5) * pow(10, (drand48() - 0.5) * (i % 7 ? 12 : 180));

		if (i / 24 % 3 == 0)
			snprintf(text, sizeof(text), "%.*g", digits, exact);
		else if (i / 24 % 3 == 1)
			snprintf(text, sizeof(text), "%+.*E", digits - 1, exact);
		else
			snprintf(text, sizeof(text), "%.*f", digits, exact);
		exact = strtod(text, NULL);
		ASSERT_EQ(scan(text, '.', &value), text + strlen(text)) TH_LOG("%s", text);
		ASSERT_TRUE(fabs(value - exact) <=
			    (digits <= 15 && i / 24 % 3 < 2 ? 0 : 2 * DBL_EPSILON * fabs(exact)))
		TH_LOG("%s gave %.17g", text, value);
	}
}

TEST(takes_each_form)
{
	static const struct {
		const char *text;
		char point;
		double value;
	} cases[] = {
		{ ".5", '.', 0.5 },	     { "5.", '.', 5 },
		{ "-.5e1", '.', -5 },	     { "12345678", '.', 12345678 },
		{ "1e-999", '.', 0 },	     { "12,5", ',', 12.5 },
		{ "1,5E-30", ',', 1.5e-30 }, { "000000000000000000000001", '.', 1 },
	};
	double value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *text = cases[i].text;

		ASSERT_EQ(scan(text, cases[i].point, &value), text + strlen(text));
		ASSERT_TRUE(value == cases[i].value) TH_LOG("%s gave %.17g", text, value);
	}
}

TEST(refuses_the_rest)
{
	static const char *const cases[] = { "",    "-",   ".",	    "e5",  "1e", "1e+",
					     "nan", "inf", "1e101", "--1", ":1", "\xb1" };
	double value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *end = scan(cases[i], '.', &value);

		ASSERT_EQ(end, NULL) TH_LOG("%s", cases[i]);
	}
}

TEST_HARNESS_MAIN
