// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "svg.h"
#include "text.h"

struct svg {
	FILE *file;
};

static void put_text(struct svg *svg, const char *bytes)
{
	g_autofree char *printable = text_printable(bytes);
	g_autofree char *escaped = g_markup_escape_text(printable, -1);

	fputs(escaped, svg->file);
}

static void put_title(struct svg *svg, const char *title)
{
	fputs("<title>", svg->file);
	put_text(svg, title);
	fputs("</title>", svg->file);
}

static void end_shape(struct svg *svg, const char *tag, const char *tooltip)
{
	if (!tooltip) {
		fputs("/>\n", svg->file);
		return;
	}
	fputc('>', svg->file);
	put_title(svg, tooltip);
	fprintf(svg->file, "</%s>\n", tag);
}

static void begin_poly(struct svg *svg, const char *tag, const struct svg_point *points,
		       size_t count)
{
	fprintf(svg->file, "<%s points=\"", tag);
	for (size_t i = 0; i < count; i++)
		fprintf(svg->file, "%s%.1f,%.1f", i ? " " : "", points[i].x, points[i].y);
	fputc('"', svg->file);
}

struct svg *svg_open(const char *path, double width, double height, const char *title)
{
	FILE *file = fopen(path, "we");
	struct svg *svg;

	if (!file)
		return NULL;
	svg = g_new(struct svg, 1);
	svg->file = file;
	fprintf(file,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%.0f\" "
		"height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" font-size=\"%d\" fill=\"%s\" "
		"font-family=\"Helvetica, Arial, sans-serif\">\n",
		width, height, width, height, SVG_FONT_SIZE, SVG_INK);
	if (title)
		put_title(svg, title);
	svg_rect(svg, (struct svg_box){ 0, 0, width, height }, "#ffffff", NULL);
	return svg;
}

int svg_close(struct svg *svg)
{
	int error;

	fputs("</svg>\n", svg->file);
	error = ferror(svg->file) ? -EIO : 0;
	if (fclose(svg->file))
		error = -errno;
	g_free(svg);
	return error;
}

void svg_rect(struct svg *svg, struct svg_box box, const char *colour, const char *tooltip)
{
	fprintf(svg->file, "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\" fill=\"%s\"",
		box.x, box.y, box.width, box.height, colour);
	end_shape(svg, "rect", tooltip);
}

void svg_dot(struct svg *svg, struct svg_point at, const char *colour, const char *tooltip)
{
	fprintf(svg->file, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.6\" fill=\"%s\"", at.x, at.y,
		colour);
	end_shape(svg, "circle", tooltip);
}

void svg_path(struct svg *svg, const struct svg_point *points, size_t count, struct svg_pen pen)
{
	begin_poly(svg, "polyline", points, count);
	fprintf(svg->file,
		" fill=\"none\" stroke=\"%s\" stroke-width=\"%g\" stroke-linejoin=\"round\"%s/>\n",
		pen.colour, pen.width ? pen.width : 1,
		pen.dashed ? " stroke-dasharray=\"5 4\"" : "");
}

void svg_line(struct svg *svg, double x1, double y1, double x2, double y2, struct svg_pen pen)
{
	const struct svg_point ends[] = { { x1, y1 }, { x2, y2 } };

	svg_path(svg, ends, G_N_ELEMENTS(ends), pen);
}

void svg_shade(struct svg *svg, const struct svg_point *points, size_t count, const char *colour)
{
	begin_poly(svg, "polygon", points, count);
	fprintf(svg->file, " fill=\"%s\" fill-opacity=\"0.16\"/>\n", colour);
}

void svg_text(struct svg *svg, double x, double y, struct svg_font font, const char *text)
{
	fprintf(svg->file, "<text x=\"%.1f\" y=\"%.1f\"", x, y);
	if (font.colour)
		fprintf(svg->file, " fill=\"%s\"", font.colour);
	if (font.size)
		fprintf(svg->file, " font-size=\"%g\"", font.size);
	if (font.anchor != SVG_START)
		fprintf(svg->file, " text-anchor=\"%s\"",
			font.anchor == SVG_END ? "end" : "middle");
	if (font.bold)
		fputs(" font-weight=\"bold\"", svg->file);
	if (font.upright)
		fprintf(svg->file, " transform=\"rotate(-90 %.1f %.1f)\"", x, y);
	fputc('>', svg->file);
	put_text(svg, text);
	fputs("</text>\n", svg->file);
}

double svg_text_width(const char *text)
{
	g_autofree char *printable = text_printable(text);

	return 0.57 * SVG_FONT_SIZE * text_width(printable);
}

const char *svg_colour(size_t index)
{
	static const char *const palette[] = {
		"#0b62c4", "#e8710a", "#1a9850", "#d1242f", "#8250df",
		"#8c6239", "#e05fb0", "#12a5b8", "#a39b00", "#57606a",
	};

	return palette[index % G_N_ELEMENTS(palette)];
}
