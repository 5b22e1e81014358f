// SPDX-License-Identifier: MIT
/*
 * Time is cut into columns, and each column of a lane is shared out among what happened in it. So
 * the picture has one size however long the trace, and two threads that take turns both show.
 */
#include "timeline.h"

#include <math.h>

#include "common/svg.h"
#include "common/text.h"

#define COLUMNS 360
#define NAMED 7 /* the threads' names that get a colour */
#define SHADES (NAMED + 1)
#define MAX_TASK_LANES 40
#define LABEL_CHARACTERS 24

#define LEFT 180.0
#define PLOT_WIDTH 720.0
#define MARGIN 20.0
#define LINE_HEIGHT 22.0
#define CPU_HEIGHT 36.0
#define TASK_HEIGHT 16.0
#define GAP 6.0
#define LEGEND_COLUMNS 4
#define LEGEND_ROWS 2

#define OTHER_COLOUR "#9aa3ad"
#define IDLE_COLOUR "#f4f6f8"

G_STATIC_ASSERT(NR_PARTS <= SHADES);

static const char *const part_colours[NR_PARTS] = {
	[PART_THROTTLED] = "#8e44ad", [PART_RUNNING] = "#2e7d32",   [PART_DEPENDENCIES] = "#d5d9de",
	[PART_QUEUED] = "#f2c94c",    [PART_PREEMPTED] = "#c62828", [PART_BLOCKED] = "#90b8de",
	[PART_UNKNOWN] = "#30343a",
};

struct lane {
	char *name;
	float shares[COLUMNS][SHADES];
};

/* Some lanes, and what their shades mean. */
struct panel {
	const char *title;
	GPtrArray *lanes;
	double lane_height;
	const char *names[SHADES], *colours[SHADES];
};

struct timeline {
	const struct model *model;
	uint64_t start, end;
	struct panel cpus, tasks;
	uint8_t *thread_shades; /* by the index of a thread */
	GHashTable *task_lanes; /* by the index of a task */
};

static void free_lane(gpointer data)
{
	struct lane *lane = data;

	g_free(lane->name);
	g_free(lane);
}

static struct lane *add_lane(struct panel *panel, char *name)
{
	struct lane *lane = g_new0(struct lane, 1);

	lane->name = name;
	g_ptr_array_add(panel->lanes, lane);
	return lane;
}

static void choose_thread_shades(struct timeline *timeline)
{
	g_autoptr(GHashTable) times = g_hash_table_new(g_str_hash, g_str_equal);
	const GPtrArray *threads = timeline->model->threads;
	struct panel *panel = &timeline->cpus;

	for (guint i = 0; i < threads->len; i++) {
		struct thread *thread = threads->pdata[i];
		gsize before = GPOINTER_TO_SIZE(g_hash_table_lookup(times, thread->comm));

		g_hash_table_insert(times, thread->comm,
				    GSIZE_TO_POINTER(before + thread->cpu_time));
	}
	for (unsigned int shade = 0; shade < NAMED; shade++) {
		gpointer name, time;
		GHashTableIter each;
		gsize most = 0;

		g_hash_table_iter_init(&each, times);
		while (g_hash_table_iter_next(&each, &name, &time)) {
			if (GPOINTER_TO_SIZE(time) > most)
				panel->names[shade] = name;
			most = MAX(most, GPOINTER_TO_SIZE(time));
		}
		if (most)
			g_hash_table_remove(times, panel->names[shade]);
		panel->colours[shade] = svg_colour(shade);
	}
	panel->names[NAMED] = "other threads";
	panel->colours[NAMED] = OTHER_COLOUR;

	timeline->thread_shades = g_new0(uint8_t, threads->len);
	for (guint i = 0; i < threads->len; i++) {
		const struct thread *thread = threads->pdata[i];
		uint8_t *shade = &timeline->thread_shades[i];

		while (*shade < NAMED && g_strcmp0(panel->names[*shade], thread->comm))
			++*shade;
	}
}

static gint earlier_task(gconstpointer a, gconstpointer b)
{
	unsigned int left = (*(struct task **)a)->index, right = (*(struct task **)b)->index;

	return (left > right) - (left < right);
}

static char *lane_label(const struct task *task)
{
	g_autofree char *label = text_printable(task->label);
	g_autofree char *whole = g_strdup_printf("%llu %s", task->key.id, label);
	g_autofree char *start = NULL;

	if (g_utf8_strlen(whole, -1) <= LABEL_CHARACTERS)
		return g_steal_pointer(&whole);
	start = g_utf8_substring(whole, 0, LABEL_CHARACTERS - 2);
	return g_strconcat(start, "...", NULL);
}

static void choose_tasks(struct timeline *timeline, const struct summary_options *options)
{
	struct selection selection = selection_new(timeline->model, options);
	GPtrArray *tasks = selection.tasks;

	if (options->one_task) {
		const struct task *task = tasks->pdata[0];

		timeline->start = task->account.start;
		timeline->end = task->account.end;
	}
	g_ptr_array_set_size(tasks, MIN(tasks->len, MAX_TASK_LANES));
	g_ptr_array_sort(tasks, earlier_task);
	for (guint i = 0; i < tasks->len; i++) {
		const struct task *task = tasks->pdata[i];

		g_hash_table_insert(timeline->task_lanes, GUINT_TO_POINTER(task->index),
				    add_lane(&timeline->tasks, lane_label(task)));
	}
	memcpy(timeline->tasks.names, part_names, sizeof(part_names));
	memcpy(timeline->tasks.colours, part_colours, sizeof(part_colours));
	selection_free(&selection);
}

struct timeline *timeline_new(const struct model *model, const struct summary_options *options)
{
	struct timeline *timeline = g_new(struct timeline, 1);

	*timeline = (struct timeline){
		.model = model,
		.start = MAX(model->info->start, model->from),
		.end = MIN(model->now, model->to),
		.cpus = { .title = "What each CPU ran",
			  .lanes = g_ptr_array_new_with_free_func(free_lane),
			  .lane_height = CPU_HEIGHT },
		.tasks = { .title = "Where each task's time went",
			   .lanes = g_ptr_array_new_with_free_func(free_lane),
			   .lane_height = TASK_HEIGHT },
		.task_lanes = g_hash_table_new(NULL, NULL),
	};
	for (unsigned int cpu = 0; cpu < model->info->nr_cpus; cpu++)
		add_lane(&timeline->cpus, g_strdup_printf("CPU %u", cpu));
	choose_thread_shades(timeline);
	choose_tasks(timeline, options);
	timeline->end = MAX(timeline->end, timeline->start + 1);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	g_ptr_array_unref(timeline->cpus.lanes);
	g_ptr_array_unref(timeline->tasks.lanes);
	g_hash_table_unref(timeline->task_lanes);
	g_free(timeline->thread_shades);
	g_free(timeline);
}

static double column_at(const struct timeline *timeline, uint64_t time)
{
	time = CLAMP(time, timeline->start, timeline->end);
	return (double)(time - timeline->start) / (timeline->end - timeline->start) * COLUMNS;
}

static void fill(const struct timeline *timeline, struct lane *lane, unsigned int shade,
		 uint64_t from, uint64_t to)
{
	double left = column_at(timeline, from), right = column_at(timeline, to);

	for (int column = left; column < right && column < COLUMNS; column++)
		lane->shares[column][shade] += MIN(right, column + 1) - MAX(left, column);
}

static void thread_ran(void *context, unsigned int cpu, const struct thread *thread, uint64_t from,
		       uint64_t to)
{
	struct timeline *timeline = context;

	/* A recording that is still being written has grown since the first reading. */
	if (cpu < timeline->cpus.lanes->len && thread->index < timeline->model->threads->len)
		fill(timeline, timeline->cpus.lanes->pdata[cpu],
		     timeline->thread_shades[thread->index], from, to);
}

static void task_charged(void *context, const struct task *task, enum part part, uint64_t from,
			 uint64_t to)
{
	struct timeline *timeline = context;
	struct lane *lane = g_hash_table_lookup(timeline->task_lanes,
						GUINT_TO_POINTER(task->index));

	if (lane)
		fill(timeline, lane, part, from, to);
}

struct model_hooks timeline_hooks(struct timeline *timeline)
{
	return (struct model_hooks){ .ran = thread_ran,
				     .charged = task_charged,
				     .context = timeline };
}

/* The pixels of a column that the shades before @shade fill, from the bottom. */
static int stacked(const struct panel *panel, const float *shares, unsigned int shade)
{
	double sum = 0;

	while (shade--)
		sum += shares[shade];
	return lround(MIN(sum, 1) * panel->lane_height);
}

/* Neighbouring columns that look the same are one rectangle. Returns whether it drew any. */
static bool draw_shade(struct svg *svg, const struct panel *panel, const struct lane *lane,
		       unsigned int shade, double bottom)
{
	const double width = PLOT_WIDTH / COLUMNS;
	bool drawn = false;

	for (int column = 0, end; column < COLUMNS; column = end) {
		int low = stacked(panel, lane->shares[column], shade);
		int high = stacked(panel, lane->shares[column], shade + 1);

		for (end = column + 1; end < COLUMNS; end++)
			if (stacked(panel, lane->shares[end], shade) != low ||
			    stacked(panel, lane->shares[end], shade + 1) != high)
				break;
		if (high > low)
			svg_rect(svg,
				 (struct svg_box){ LEFT + column * width, bottom - high,
						   (end - column) * width, high - low },
				 panel->colours[shade], NULL);
		drawn |= high > low;
	}
	return drawn;
}

static double panel_height(const struct panel *panel)
{
	if (!panel->lanes->len)
		return 0;
	return (1 + LEGEND_ROWS) * LINE_HEIGHT + panel->lanes->len * (panel->lane_height + GAP) +
	       GAP;
}

static void draw_legend(struct svg *svg, const struct panel *panel, const bool *used, double top)
{
	unsigned int place = 0;

	for (unsigned int shade = 0; shade < SHADES; shade++) {
		unsigned int row = place / LEGEND_COLUMNS;
		double x = LEFT + place % LEGEND_COLUMNS * PLOT_WIDTH / LEGEND_COLUMNS;
		double y = top + row * (LINE_HEIGHT - 4);

		if (!used[shade])
			continue;
		svg_rect(svg, (struct svg_box){ x, y + 2, 10, 10 }, panel->colours[shade], NULL);
		svg_text(svg, x + 16, y + 11, (struct svg_font){}, panel->names[shade]);
		place++;
	}
}

static void draw_panel(struct svg *svg, const struct panel *panel, double top)
{
	bool used[SHADES] = {};

	if (!panel->lanes->len)
		return;
	svg_text(svg, LEFT, top + SVG_FONT_SIZE, (struct svg_font){ .bold = true }, panel->title);
	top += LINE_HEIGHT;
	for (guint i = 0; i < panel->lanes->len; i++) {
		const struct lane *lane = panel->lanes->pdata[i];

		svg_text(svg, LEFT - GAP, top + panel->lane_height / 2 + 4,
			 (struct svg_font){ .anchor = SVG_END }, lane->name);
		svg_rect(svg, (struct svg_box){ LEFT, top, PLOT_WIDTH, panel->lane_height },
			 IDLE_COLOUR, NULL);
		for (unsigned int shade = 0; shade < SHADES; shade++)
			used[shade] |= draw_shade(svg, panel, lane, shade,
						  top + panel->lane_height);
		top += panel->lane_height + GAP;
	}
	draw_legend(svg, panel, used, top);
}

/* Its times count from the left edge, at round steps. */
static void draw_axis(struct svg *svg, const struct timeline *timeline, double y)
{
	double span = (timeline->end - timeline->start) / 1e9;
	double step = pow(10, floor(log10(span / 4)));
	struct svg_pen pen = { .colour = SVG_MUTED };

	step *= span / step > 20 ? 5 : span / step > 8 ? 2 : 1;
	svg_line(svg, LEFT, y, LEFT + PLOT_WIDTH, y, pen);
	for (int tick = 0; tick * step <= span; tick++) {
		double x = LEFT + tick * step / span * PLOT_WIDTH;

		svg_line(svg, x, y, x, y + 4, pen);
		svg_text(svg, x, y + 18,
			 (struct svg_font){ .colour = SVG_MUTED, .anchor = SVG_MIDDLE },
			 format_time(tick * step).text);
	}
}

int timeline_save(const struct timeline *timeline, const char *path)
{
	double middle = MARGIN + panel_height(&timeline->cpus);
	double bottom = middle + panel_height(&timeline->tasks);
	struct svg *svg = svg_open(path, LEFT + PLOT_WIDTH + 2 * MARGIN,
				   bottom + LINE_HEIGHT + MARGIN, "Timeline");

	if (!svg)
		return -errno;
	draw_panel(svg, &timeline->cpus, MARGIN);
	draw_panel(svg, &timeline->tasks, middle);
	draw_axis(svg, timeline, bottom);
	return svg_close(svg);
}
