// SPDX-License-Identifier: MIT
/* draw FILE.svg TITLE: plot the lines "PEER RANKS BYTES OURS THEIRS RATIO ..." of its input. */
#include <stdlib.h>

#include "common/plot.h"

static const char *title_of(const char *peer)
{
	if (g_str_equal(peer, "openmpi"))
		return "Open MPI";
	return g_str_equal(peer, "intel") ? "Intel MPI" : "MPICH";
}

static struct plot *new_plot(int ranks)
{
	g_autofree char *title = g_strdup_printf("%d ranks", ranks);
	struct plot *plot =
		plot_lines(title, (struct plot_axis){ "size", PLOT_BYTES, true },
			   (struct plot_axis){ "times as fast as", PLOT_NUMBER, false });

	plot_mark_y(plot, 1, "equal");
	return plot;
}

int main(int argc, char **argv)
{
	g_autoptr(GPtrArray) plots = g_ptr_array_new_with_free_func((GDestroyNotify)plot_free);
	struct plot *plot = NULL;
	int last = 0;
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		g_auto(GStrv) fields = g_strsplit(line, " ", 0);
		int ranks;

		if (g_strv_length(fields) < 6)
			return EXIT_FAILURE;
		ranks = (int)strtol(fields[1], NULL, 10);
		if (ranks != last)
			g_ptr_array_add(plots, plot = new_plot(ranks));
		last = ranks;
		plot_point(plot, title_of(fields[0]), strtod(fields[2], NULL),
			   strtod(fields[5], NULL));
	}
	return argc != 3 ||
	       plot_save_page((struct plot **)plots->pdata, plots->len, argv[2], argv[1]) != 0;
}
