// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>

#include "common/command.h"
#include "common/output.h"
#include "common/plot.h"
#include "common/table.h"
#include "summary.h"

#define MAX_FALSE_LINES 20
#define MAX_COLUMNS 20

/* The last four are the classes of miss. */
static const struct column cache_columns[] = {
	{ "trace", "TRACE", COLUMN_TEXT, 0 },
	{ "name", "CACHE", COLUMN_TEXT, 0 },
	{ "size", "SIZE", COLUMN_SIZE, 0 },
	{ "ways", "WAYS", COLUMN_NUMBER, 0 },
	{ "line", "LINE", COLUMN_NUMBER, 0 },
	{ "policy", NULL, COLUMN_TEXT, 0 },
	{ "accesses", NULL, COLUMN_NUMBER, 0 },
	{ "hits", "HITS", COLUMN_NUMBER, 0 },
	{ "misses", "MISSES", COLUMN_NUMBER, 0 },
	{ "miss_rate", "MISS RATE", COLUMN_PERCENT, 2 },
	{ "evictions", "EVICTIONS", COLUMN_NUMBER, 0 },
	{ "writebacks", "WRITE-BACKS", COLUMN_NUMBER, 0 },
	{ "write_throughs", "PASSED ON", COLUMN_NUMBER, 0 },
	{ "compulsory", "COMPULSORY", COLUMN_NUMBER, 0 },
	{ "capacity", "CAPACITY", COLUMN_NUMBER, 0 },
	{ "conflict", "CONFLICT", COLUMN_NUMBER, 0 },
	{ "coherence", "COHERENCE", COLUMN_NUMBER, 0 },
};

static const struct column message_columns[] = {
	{ "trace", "TRACE", COLUMN_TEXT, 0 },
	{ "protocol", "PROTOCOL", COLUMN_TEXT, 0 },
	{ "network", "NETWORK", COLUMN_TEXT, 0 },
	{ "misses", "MISSES", COLUMN_NUMBER, 0 },
	{ "invalidations", "INVALIDATIONS", COLUMN_NUMBER, 0 },
	{ "updates", "UPDATES", COLUMN_NUMBER, 0 },
	{ "requests", "REQUESTS", COLUMN_NUMBER, 0 },
	{ "probes", "PROBES", COLUMN_NUMBER, 0 },
	{ "acks", "ACKS", COLUMN_NUMBER, 0 },
	{ "data", "DATA", COLUMN_NUMBER, 0 },
	{ "messages", "MESSAGES", COLUMN_NUMBER, 0 },
};

static const struct column false_line_columns[] = {
	{ "trace", "TRACE", COLUMN_TEXT, 0 },
	{ "address", "FALSELY SHARED", COLUMN_TEXT, 0 },
	{ "false_misses", "FALSE MISSES", COLUMN_NUMBER, 0 },
	{ "true_misses", "TRUE MISSES", COLUMN_NUMBER, 0 },
	{ "bytes", "BYTES USED", COLUMN_TEXT, 0 },
};

enum section {
	LEVELS,
	CORES,
	PAGING,
	MESSAGES,
	FALSE_LINES,
	SECTIONS
};

static const struct layout {
	const char *key;
	const struct column *columns;
	size_t count;
} layouts[SECTIONS] = {
	[LEVELS] = { "levels", cache_columns, ARRAY_SIZE(cache_columns) },
	[CORES] = { "cores", cache_columns, ARRAY_SIZE(cache_columns) },
	[PAGING] = { "paging", cache_columns, ARRAY_SIZE(cache_columns) },
	[MESSAGES] = { "coherence", message_columns, ARRAY_SIZE(message_columns) },
	[FALSE_LINES] = { "false_sharing", false_line_columns, ARRAY_SIZE(false_line_columns) },
};

struct summary {
	const struct machine_config *config;
	bool several;
	const char *trace; /* the one being added */
	size_t classes;	   /* of miss */
	uint64_t false_lines;
	struct column columns[SECTIONS][MAX_COLUMNS];
	struct table *tables[SECTIONS];
	struct plot *chart;
};

struct summary *summary_new(const struct machine_config *config, bool several)
{
	struct summary *summary = g_new0(struct summary, 1);

	summary->config = config;
	summary->several = several;
	summary->classes = !config->classify ? 0 :
			   config->cores > 1 ? MISS_CLASSES :
					       MISS_COHERENCE;
	summary->chart = plot_stacked_bars("Simulated misses",
					   (struct plot_axis){ .label = "misses" });
	for (enum section i = 0; i < SECTIONS; i++) {
		const struct layout *layout = &layouts[i];
		size_t unused = layout->columns == cache_columns ? MISS_CLASSES - summary->classes :
								   0;

		memcpy(summary->columns[i], layout->columns, layout->count * sizeof(struct column));
		if (!several)
			summary->columns[i][0].heading = NULL;
		summary->tables[i] = table_new(summary->columns[i], layout->count - unused);
	}
	return summary;
}

static struct table *begin_row(struct summary *summary, enum section section, const char *name)
{
	struct table *table = summary->tables[section];

	table_text(table, summary->trace);
	table_text(table, name);
	return table;
}

static void add_integers(struct table *table, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		table_integer(table, values[i]);
}

static struct counts total_of(const struct level *levels, size_t count)
{
	struct counts total = {};

	for (size_t i = 0; i < count; i++) {
		const struct counts *counts = &levels[i].counts;

		total.hits += counts->hits;
		total.misses += counts->misses;
		total.evictions += counts->evictions;
		total.writebacks += counts->writebacks;
		total.write_throughs += counts->write_throughs;
		for (enum miss_class kind = 0; kind < MISS_CLASSES; kind++)
			total.classes[kind] += counts->classes[kind];
	}
	return total;
}

static void add_bar(struct summary *summary, const char *name, const struct counts *counts)
{
	const struct column *classes = cache_columns + ARRAY_SIZE(cache_columns) - MISS_CLASSES;
	g_autofree char *category = summary->several ? g_strjoin(" ", summary->trace, name, NULL) :
						       g_strdup(name);

	if (!summary->classes)
		plot_bar(summary->chart, "", category, counts->misses);
	for (size_t i = 0; i < summary->classes; i++)
		plot_bar(summary->chart, classes[i].key, category, counts->classes[i]);
}

/* One row for @count caches of the same shape. */
static void add_caches(struct summary *summary, enum section section, const char *name,
		       const struct level *levels, size_t count)
{
	const struct geometry *geometry = &levels->geometry;
	struct table *table = begin_row(summary, section, name);
	struct counts total = total_of(levels, count);

	table_integer(table, geometry_size(geometry));
	table_integer(table, geometry->ways);
	table_integer(table, geometry_line(geometry));
	table_text(table, policy_names[geometry->policy]);
	table_integer(table, total.hits + total.misses);
	table_integer(table, total.hits);
	table_integer(table, total.misses);
	table_real(table, (double)total.misses / (total.hits + total.misses));
	table_integer(table, total.evictions);
	table_integer(table, total.writebacks);
	table_integer(table, total.write_throughs);
	add_integers(table, total.classes, summary->classes);
	if (section != CORES)
		add_bar(summary, name, &total);
}

static void add_messages(struct summary *summary, const struct coherence *coherence)
{
	static const char *const networks[NETWORKS] = { "bus", "directory" };
	const struct traffic *traffic = &coherence->traffic;

	for (enum network network = 0; network < NETWORKS; network++) {
		struct table *table = begin_row(summary, MESSAGES,
						protocol_names[coherence->protocol]);
		struct messages sent = coherence_messages(coherence, network);
		const uint64_t cells[] = {
			traffic->misses,  traffic->invalidations,
			traffic->updates, sent.requests,
			sent.probes,	  sent.acks,
			sent.data,	  sent.requests + sent.probes + sent.acks + sent.data,
		};

		table_text(table, networks[network]);
		add_integers(table, cells, ARRAY_SIZE(cells));
	}
}

static void add_false_lines(struct summary *summary, const struct sharing *sharing)
{
	g_autoptr(GPtrArray) false_lines = sharing_false_lines(sharing);

	summary->false_lines += false_lines->len;
	for (size_t i = 0; i < MIN(false_lines->len, MAX_FALSE_LINES); i++) {
		const struct shared_line *shared = false_lines->pdata[i];
		g_autofree char *address = g_strdup_printf("0x%" PRIx64,
							   shared->line << sharing->line_shift);
		g_autofree char *bytes = sharing_describe(sharing, shared);
		struct table *table = begin_row(summary, FALSE_LINES, address);

		table_integer(table, shared->false_misses);
		table_integer(table, shared->true_misses);
		table_text(table, bytes);
	}
}

void summary_add(struct summary *summary, const char *trace, struct machine *const *machines,
		 enum protocol chosen)
{
	const struct machine_config *config = summary->config;
	const struct machine *machine = machines[chosen];
	char name[32];

	summary->trace = trace;
	add_caches(summary, LEVELS, config->icache.ways ? "L1d" : "L1", machine->first,
		   config->cores);
	if (config->icache.ways)
		add_caches(summary, LEVELS, "L1i", machine->icaches, config->cores);
	for (unsigned int i = 1; i < config->level_count; i++) {
		snprintf(name, sizeof(name), "L%u", i + 1);
		add_caches(summary, LEVELS, name, &machine->shared[i - 1], 1);
	}
	if (config->tlb.ways)
		add_caches(summary, PAGING, "TLB", machine->tlbs, config->cores);
	if (config->frames.ways)
		add_caches(summary, PAGING, "frames", &machine->frames, 1);
	if (config->cores == 1)
		return;
	for (unsigned int core = 0; core < config->cores; core++) {
		snprintf(name, sizeof(name), "core %u", core);
		add_caches(summary, CORES, name, &machine->first[core], 1);
	}
	for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
		add_messages(summary, &machines[protocol]->coherence);
	add_false_lines(summary, &machines[PROTOCOL_MESI]->coherence.sharing);
}

static void print_json(const struct summary *summary, uint64_t fetches_left_out)
{
	json_object *document = json_object_new_object();

	for (enum section i = 0; i < SECTIONS; i++)
		json_object_object_add(document, layouts[i].key, table_json(summary->tables[i]));
	json_object_object_add(document, "falsely_shared_lines",
			       json_object_new_uint64(summary->false_lines));
	json_object_object_add(document, "fetches_left_out",
			       json_object_new_uint64(fetches_left_out));
	json_print(document);
}

static void print_text(const struct summary *summary, uint64_t fetches_left_out)
{
	for (enum section i = 0; i < SECTIONS; i++) {
		json_object *rows = table_json(summary->tables[i]);

		if (json_object_array_length(rows) && !(i == CORES && summary->several)) {
			table_print(summary->tables[i]);
			putchar('\n');
		}
		json_object_put(rows);
	}
	if (summary->several) {
		plot_print(summary->chart, stdout);
		putchar('\n');
	}
	printf("These counts are simulated.");
	if (summary->config->cores > 1)
		printf(" Falsely shared lines: %" PRIu64 ".", summary->false_lines);
	if (fetches_left_out)
		printf(" %" PRIu64
		       " instruction fetches were left out; --instructions counts them.",
		       fetches_left_out);
	putchar('\n');
}

void summary_finish(struct summary *summary, uint64_t fetches_left_out)
{
	(output_options.json ? print_json : print_text)(summary, fetches_left_out);
	plot_finish(summary->chart, EXIT_FAILURE);
	for (enum section i = 0; i < SECTIONS; i++)
		table_free(summary->tables[i]);
	plot_free(summary->chart);
	g_free(summary);
}
