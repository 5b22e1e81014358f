/* SPDX-License-Identifier: MIT */
/*
 * SVG shapes, streamed to a file. Coordinates are pixels from the top left corner. Text and
 * tooltips may hold any bytes and stay text; colours are the program's own and are not escaped.
 */
#ifndef TOOLS_SVG_H
#define TOOLS_SVG_H

#include <stdbool.h>
#include <stddef.h>

#define SVG_INK "#1f2328"
#define SVG_MUTED "#656d76"
#define SVG_GRID "#e3e6ea"
#define SVG_FONT_SIZE 12

struct svg;

struct svg_point {
	double x, y;
};

struct svg_box {
	double x, y, width, height;
};

struct svg_pen {
	const char *colour;
	double width; /* 0: one pixel */
	bool dashed;
};

enum svg_anchor {
	SVG_START,
	SVG_MIDDLE,
	SVG_END
};

/* All zeros is plain text that starts at its position. */
struct svg_font {
	const char *colour;
	double size;
	enum svg_anchor anchor;
	bool bold;
	bool upright; /* reads from bottom to top */
};

/* Starts a white page. Returns NULL and sets errno if @path cannot be written. */
struct svg *svg_open(const char *path, double width, double height, const char *title);
/* Ends the page and frees @svg. Returns 0, or -errno if any of it was not written. */
int svg_close(struct svg *svg);

/* @tooltip may be NULL. */
void svg_rect(struct svg *svg, struct svg_box box, const char *colour, const char *tooltip);
void svg_dot(struct svg *svg, struct svg_point at, const char *colour, const char *tooltip);
void svg_line(struct svg *svg, double x1, double y1, double x2, double y2, struct svg_pen pen);
void svg_path(struct svg *svg, const struct svg_point *points, size_t count, struct svg_pen pen);
/* A translucent polygon. */
void svg_shade(struct svg *svg, const struct svg_point *points, size_t count, const char *colour);
/* @y is the baseline. */
void svg_text(struct svg *svg, double x, double y, struct svg_font font, const char *text);

/* About how wide @text is at the default size; the viewer chooses the font. */
double svg_text_width(const char *text);
/* A palette that repeats after ten. */
const char *svg_colour(size_t index);

#endif
