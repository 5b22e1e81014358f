// SPDX-License-Identifier: MIT
#include <math.h>
#include <sys/mman.h>

#include "common/plot_data.h"
#include "kselftest_harness.h"

#define HOSTILE "<script>\"&\033[2J\xff\xef\xbf\xbf"

static const struct plot_axis plain = { .label = "plain" };

static char *drawn(struct plot *plot)
{
	int file = memfd_create("plot", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	char *text = NULL;

	if (!plot_save_page(&plot, 1, NULL, path))
		g_file_get_contents(path, &text, NULL, NULL);
	close(file);
	return text;
}

static char *printed(const struct plot *plot)
{
	static char *text;
	static size_t size;
	FILE *out = open_memstream(&text, &size);

	plot_print(plot, out);
	fclose(out);
	return text;
}

static bool is_xml(const char *text)
{
	static const GMarkupParser parser;
	g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, NULL, NULL);

	return g_markup_parse_context_parse(context, text, -1, NULL) &&
	       g_markup_parse_context_end_parse(context, NULL);
}

static char *ticks_of(struct plot_axis axis, double from, double to)
{
	g_autoptr(plot_chart) plot = plot_lines("", axis, plain);
	GString *text = g_string_new(NULL);
	struct plot_scale scale;

	plot_point(plot, "", from, 1);
	plot_point(plot, "", to, 1);
	scale = plot_scale(plot, PLOT_X, 6);
	for (size_t i = 0; i < scale.tick_count; i++)
		g_string_append_printf(text, "%s|", plot_tick_label(&scale, i).text);
	return g_string_free(text, false);
}

TEST(ticks_are_round_in_their_unit)
{
	static const struct {
		struct plot_axis axis;
		double from, to;
		const char *ticks;
	} cases[] = {
		{ { "", PLOT_BYTES, true }, 8, 1 << 20, "8 B|64 B|512 B|4 KiB|32 KiB|256 KiB|" },
		{ { "", PLOT_SECONDS, true }, 3e-8, 2e-3, "100 ns|1 us|10 us|100 us|1 ms|" },
		{ { "", PLOT_SECONDS, true }, 1e-6, 1e-5, "1 us|2 us|5 us|10 us|" },
		{ { "", PLOT_COUNT, true }, 256, 4096, "256|512|1024|2048|4096|" },
		{ { "", PLOT_COUNT, false }, 1, 3, "1|2|3|" },
		{ { "", PLOT_NUMBER, false }, -0.1, 0.3, "-0.1|0|0.1|0.2|0.3|" },
		{ { "", PLOT_NUMBER, false }, 0, 2e6, "0|500 k|1 M|1.5 M|2 M|" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		g_autofree char *ticks = ticks_of(cases[i].axis, cases[i].from, cases[i].to);

		EXPECT_STREQ(cases[i].ticks, ticks);
	}
}

TEST(users_text_stays_text)
{
	const struct plot_axis axis = { .label = HOSTILE };
	struct plot *plots[] = { plot_lines(HOSTILE, axis, axis), plot_bars(HOSTILE, axis) };

	plot_point(plots[0], HOSTILE, 1, 2);
	plot_bar(plots[1], HOSTILE, HOSTILE, 2);
	for (size_t i = 0; i < ARRAY_SIZE(plots); i++) {
		g_autofree char *svg = NULL, *text = NULL;

		plot_mark_x(plots[i], 1, HOSTILE);
		plot_caption(plots[i], HOSTILE);
		svg = drawn(plots[i]);
		text = printed(plots[i]);
		EXPECT_TRUE(is_xml(svg));
		EXPECT_NE(NULL, strstr(svg, "&lt;script&gt;&quot;&amp;\\x1b[2J\\xff"));
		EXPECT_EQ(NULL, strstr(svg, "<script"));
		EXPECT_EQ(NULL, strchr(text, '\033'));
		EXPECT_TRUE(g_utf8_validate(text, -1, NULL));
		plot_free(plots[i]);
	}
}

TEST(any_values_give_a_picture)
{
	static const double values[] = { 0, -5, 1, 1e-30, 1e30, NAN, INFINITY };
	const size_t count = ARRAY_SIZE(values);

	for (size_t i = 0; i < count * count * 8; i++) {
		double a = values[i % count], b = values[i / count % count];
		struct plot_axis axis = { "", i / count / count % 4, i / count / count / 4 };
		struct plot *plots[] = { plot_lines("", axis, axis), plot_bars("", axis),
					 plot_stacked_bars("", axis) };

		plot_point(plots[0], "s", a, b);
		plot_point(plots[0], "s", b, a);
		for (size_t kind = 1; kind < ARRAY_SIZE(plots); kind++) {
			plot_bar(plots[kind], "s", "c", a);
			plot_bar(plots[kind], "t", "c", b);
		}
		for (size_t kind = 0; kind < ARRAY_SIZE(plots); kind++) {
			g_autofree char *svg = drawn(plots[kind]), *text = printed(plots[kind]);

			ASSERT_TRUE(is_xml(svg));
			ASSERT_FALSE(g_regex_match_simple("\\b(nan|inf)\\b", svg, 0, 0));
			ASSERT_FALSE(g_regex_match_simple("\\b(nan|inf)\\b", text, 0, 0));
			plot_free(plots[kind]);
		}
	}
}

TEST(a_failed_write_is_an_error)
{
	g_autoptr(plot_chart) plot = plot_bars("", plain);

	EXPECT_EQ(-ENOSPC, plot_save_page(&plot, 1, NULL, "/dev/full"));
	EXPECT_EQ(-ENOTDIR, plot_save_page(&plot, 1, NULL, "/dev/null/x.svg"));
}

TEST_HARNESS_MAIN
