// SPDX-License-Identifier: MIT
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include <sluice.h>

#include "common/command.h"

#define BAR_WIDTH 24
#define ERASE_LINE "\r\033[K"
/* After output has erased it, the bar comes back this soon. */
#define RETURN_NS 20000000

void progress_start(struct progress *progress, bool wanted)
{
	*progress = (struct progress){ .began = sluice_now() };
	progress->wanted = wanted;
}

static void describe(FILE *to, const struct counts *counts, int64_t total, double seconds)
{
	uint64_t done = counts->inputs_done, past = done + counts->inputs_skipped;

	if (total > 0 && past <= (uint64_t)total) {
		uint64_t left = done ? seconds / done * (total - past) + 0.5 : 0;

		fputc('[', to);
		for (uint64_t i = 0; i < BAR_WIDTH; i++)
			fputc(i < past * BAR_WIDTH / total ? '#' : '.', to);
		fprintf(to, "] %" PRIu64 "/%" PRId64, past, total);
		if (done)
			fprintf(to, ", %" PRIu64 ":%02d:%02d left", left / 3600,
				(int)(left / 60 % 60), (int)(left % 60));
	} else {
		fprintf(to, "%" PRIu64 " done, more to come", past);
	}
	if (counts->failed)
		fprintf(to, ", %" PRIu64 " failed", counts->failed);
	fprintf(to, ", %u running", counts->running);
}

void progress_update(struct progress *progress, const struct counts *counts, int64_t total)
{
	struct winsize window = {};
	char line[160] = "";
	int64_t now = sluice_now();
	FILE *to;

	if (!progress->wanted || progress->mid_line || now - progress->began < PROGRESS_EVERY_NS ||
	    now - progress->drawn < (progress->shown ? PROGRESS_EVERY_NS : RETURN_NS))
		return;
	to = must(fmemopen(line, sizeof(line) - 1, "w"));
	describe(to, counts, total, (now - progress->began) / 1e9);
	fclose(to);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, ERASE_LINE "%.*s", (window.ws_col ?: 80) - 1, line);
	progress->shown = true;
	progress->drawn = now;
}

void progress_hide(struct progress *progress)
{
	if (progress->shown)
		fputs(ERASE_LINE, stderr);
	progress->shown = false;
}
