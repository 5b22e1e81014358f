// SPDX-License-Identifier: MIT
/* A flame graph of the time off the CPU: programs at the bottom, and what they waited for on top. */
#include <errno.h>

#include "call_sites.h"
#include "common/svg.h"
#include "common/text.h"

#define WIDTH 1200.0
#define MARGIN 10.0
#define TITLE_HEIGHT 30.0
#define ROW_HEIGHT 17.0
#define PADDING 3.0
#define NARROWEST 0.2

struct node {
	uint64_t time; /* with its children's */
	GTree *children;
	const char *colour;
};

struct flame {
	struct node *root;
	struct svg *svg;
	double scale;
};

/* Where the next of a node's children goes. */
struct pen {
	const struct flame *flame;
	double x, y;
};

static void free_node(gpointer data)
{
	struct node *node = data;

	g_tree_unref(node->children);
	g_free(node);
}

static gint compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
	return strcmp(a, b);
}

static struct node *new_node(const char *colour)
{
	struct node *node = g_new(struct node, 1);

	*node = (struct node){ 0, g_tree_new_full(compare_names, NULL, g_free, free_node), colour };
	return node;
}

static struct node *child_of(struct node *parent, const char *name, const char *colour)
{
	struct node *child = g_tree_lookup(parent->children, name);

	if (!child) {
		child = new_node(colour);
		g_tree_insert(parent->children, g_strdup(name), child);
	}
	return child;
}

static struct node *wait_node(struct node *parent, enum part part, const struct site *site)
{
	g_autofree char *where = site ? site_describe(site) : NULL;
	g_autofree char *name = g_strconcat(part_names[part], where ? " " : NULL, where, NULL);

	return child_of(parent, name, part == PART_BLOCKED ? "#90b8de" : "#e59a9a");
}

static struct node *program_node(struct flame *flame, const struct thread *thread)
{
	return child_of(flame->root, program_name(thread), "#d5d9de");
}

static struct node *stackless_node(struct flame *flame, const struct thread *thread)
{
	return child_of(program_node(flame, thread), "(short waits, and those for a CPU)",
			"#e3e6ea");
}

static void add_causes(struct flame *flame, const struct thread *thread)
{
	for (const struct cause *cause = thread->account.causes; cause; cause = cause->next) {
		struct node *stackless = stackless_node(flame, thread);

		flame->root->time += cause->time;
		program_node(flame, thread)->time += cause->time;
		stackless->time += cause->time;
		wait_node(stackless, cause->key.part, cause->key.site)->time += cause->time;
	}
}

/* Moves a call site's time from the waits that have no stack to its own stack. */
static void add_stack(struct flame *flame, const struct call_site *site)
{
	static const char *const colours[] = { "#f6c177", "#f2d08a", "#f0b27a", "#f5dca0" };
	const struct stall *stall = worst_stall(site);
	struct node *stackless = stackless_node(flame, stall->thread);
	struct node *source = wait_node(stackless, stall->part, stall->site);
	struct node *node = program_node(flame, stall->thread);
	uint64_t time = MIN(site->total, source->time);

	source->time -= time;
	stackless->time -= time;
	for (const struct frame *frame = stall->stack; frame; frame = frame->callee) {
		const char *name = *frame->names.function ? frame->names.function :
							    frame->names.object;

		node = child_of(node, name, colours[g_str_hash(name) % G_N_ELEMENTS(colours)]);
		node->time += time;
	}
	wait_node(node, stall->part, stall->site)->time += time;
}

static gboolean find_height(gpointer name, gpointer data, gpointer tallest)
{
	const struct node *node = data;
	unsigned int height = 0;

	g_tree_foreach(node->children, find_height, &height);
	*(unsigned int *)tallest = MAX(*(unsigned int *)tallest, height + 1);
	return false;
}

static gboolean draw_node(gpointer name, gpointer data, gpointer context)
{
	const struct node *node = data;
	struct pen *pen = context, above = { pen->flame, pen->x, pen->y - ROW_HEIGHT };
	double width = node->time * pen->flame->scale;
	g_autofree char *label = text_printable(name);
	g_autofree char *tooltip = g_strdup_printf(
		"%s: %s, %.1f%%", label, format_time(node->time / 1e9).text, 100 * width / WIDTH);

	if (width >= NARROWEST) {
		svg_rect(pen->flame->svg,
			 (struct svg_box){ pen->x, pen->y, MAX(width - 1, width / 2),
					   ROW_HEIGHT - 1 },
			 node->colour, tooltip);
		while (*label && svg_text_width(label) > width - 2 * PADDING)
			*g_utf8_prev_char(label + strlen(label)) = 0;
		if (*label)
			svg_text(pen->flame->svg, pen->x + PADDING, pen->y + SVG_FONT_SIZE,
				 (struct svg_font){}, label);
		g_tree_foreach(node->children, draw_node, &above);
	}
	pen->x += width;
	return false;
}

static int draw(struct flame *flame, const char *path)
{
	unsigned int rows = 0;
	double bottom;

	find_height(NULL, flame->root, &rows);
	bottom = TITLE_HEIGHT + rows * ROW_HEIGHT;
	flame->scale = WIDTH / MAX(flame->root->time, 1);
	flame->svg = svg_open(path, WIDTH + 2 * MARGIN, bottom + MARGIN, "Time off the CPU");
	if (!flame->svg)
		return -errno;
	svg_text(flame->svg, MARGIN, 2 * MARGIN, (struct svg_font){ .bold = true },
		 "Time off the CPU");
	draw_node("all threads", flame->root, &(struct pen){ flame, MARGIN, bottom - ROW_HEIGHT });
	return svg_close(flame->svg);
}

int flame_save(const struct model *model, const struct summary_options *options, const char *path)
{
	g_autoptr(GPtrArray) sites = call_sites_new(model, options);
	struct flame flame = { .root = new_node("#d5d9de") };
	int error;

	for (guint i = 0; i < model->threads->len; i++) {
		const struct thread *thread = model->threads->pdata[i];

		if (is_chosen(thread->command, options))
			add_causes(&flame, thread);
	}
	for (guint i = 0; i < sites->len; i++)
		if (worst_stall(sites->pdata[i])->stack)
			add_stack(&flame, sites->pdata[i]);
	error = draw(&flame, path);
	free_node(flame.root);
	return error;
}
