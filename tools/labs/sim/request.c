// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "labs/cache/hardware.h"
#include "common/command.h"
#include "common/output.h"
#include "common/text.h"
#include "request.h"

enum {
	OPT_CACHE = 256,
	OPT_ICACHE,
	OPT_POLICY,
	OPT_WRITE,
	OPT_AROUND,
	OPT_TLB,
	OPT_FRAMES,
	OPT_PAGE,
	OPT_CORES,
	OPT_PROTOCOL,
	OPT_SEED,
	OPT_FORMAT,
	OPT_RADIX,
	OPT_KEY,
	OPT_INSTRUCTIONS,
	OPT_STRADDLE,
	OPT_EXPERIMENT,
	OPT_EMIT,
	OPT_CLASSIFY,
};

static const struct argp_option options[] = {
	{ NULL, 0, NULL, 0, "The machine:", 1 },
	{ "cache", OPT_CACHE, "SIZE:WAYS:LINE", 0,
	  "Add a level, the first being L1 (default: this machine's). WAYS may be 'full'. Words "
	  "may follow, for this level alone, as in 8k:2:64:fifo:through:around",
	  0 },
	{ "icache", OPT_ICACHE, "SIZE:WAYS:LINE", 0,
	  "Add an L1 for instruction fetches, beside the first level", 0 },
	{ "policy", OPT_POLICY, "NAME", 0, "Replace lines by lru (default), fifo or random", 0 },
	{ "write", OPT_WRITE, "HOW", 0, "Write back (default) or through", 0 },
	{ "no-write-allocate", OPT_AROUND, NULL, 0, "A write that misses brings no line in", 0 },
	{ "tlb", OPT_TLB, "ENTRIES[:WAYS]", 0, "Add a TLB", 0 },
	{ "frames", OPT_FRAMES, "N", 0, "Add a memory of N page frames", 0 },
	{ "page", OPT_PAGE, "SIZE", 0, "The size of a page (4k)", 0 },
	{ "cores", OPT_CORES, "N", 0, "Give N cores an L1 and a TLB each", 0 },
	{ "protocol", OPT_PROTOCOL, "NAME", 0,
	  "Show the caches under mesi (default) or update; messages are counted for both", 0 },
	{ "seed", OPT_SEED, "N", 0, "Seed the random policy (1)", 0 },
	{ NULL, 0, NULL, 0, "The trace:", 2 },
	{ "format", OPT_FORMAT, "NAME", 0,
	  "lackey, din, keys, pin, course or csv (default: that of the first record)", 0 },
	{ "radix", OPT_RADIX, "10|16", 0, "The radix of addresses without 0x", 0 },
	{ "key", OPT_KEY, "COLUMN", 0, "The column of a CSV trace: its name, or its number from 1",
	  0 },
	{ "instructions", OPT_INSTRUCTIONS, NULL, 0, "Count instruction fetches as reads", 0 },
	{ "straddle", OPT_STRADDLE, NULL, 0,
	  "An access touches every line that it covers, not only its first byte's", 0 },
	{ "experiment", OPT_EXPERIMENT, "NAME[:VARIANT]", 0,
	  "Make the trace of matmul (ijk, ikj, jik, jki, kij, kji, blocked) or false-sharing "
	  "(shared, padded, private); by default compare all variants",
	  0 },
	{ "size", 'n', "N", 0,
	  "The experiment's matrix order (128), or counts for each core (10000)", 0 },
	{ "emit", OPT_EMIT, NULL, 0, "Print the experiment's trace instead of simulating it", 0 },
	{ NULL, 0, NULL, 0, "The results:", 3 },
	{ "classify", OPT_CLASSIFY, NULL, 0, "Split misses into compulsory, capacity and conflict",
	  0 },
	{},
};

/* Options that can be understood only once all have been seen. */
struct parser {
	struct request *request;
	const char *levels[MAX_LEVELS], *icache, *tlb, *frames, *size;
	struct geometry usual;
	uint64_t page;
};

static void check(const char *option, const char *text, const char *error)
{
	if (error)
		die(EXIT_USAGE, "%s %s: %s", option, text, error);
}

static void choose_experiment(struct request *request, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, ":", 2);
	const struct generator *generator =
		&generators[option_choice("--experiment", words[0] ?: "", generators)];

	request->generator = generator;
	request->variant = NULL;
	if (words[1])
		request->variant = generator->variants[option_choice("--experiment", words[1],
								     generator->variants)];
}

static void copy_hardware(struct machine_config *config, struct geometry usual)
{
	struct hardware hardware;

	hardware_probe(&hardware, sched_getcpu());
	for (unsigned int i = 0; i < MAX(hardware.level_count, 1); i++) {
		const struct hardware_cache *cache = &hardware.levels[i];

		config->levels[i] = usual;
		if (!cache->ways ||
		    geometry_set(&config->levels[i], cache->size, cache->ways, cache->line))
			die(EXIT_USAGE,
			    "this machine does not describe its L%u; give --cache SIZE:WAYS:LINE",
			    i + 1);
	}
	config->level_count = hardware.level_count;
}

static void resolve_config(const struct parser *parser, struct machine_config *config)
{
	const char *error;

	for (unsigned int i = 0; i < config->level_count; i++) {
		config->levels[i] = parser->usual;
		check("--cache", parser->levels[i],
		      geometry_parse(&config->levels[i], parser->levels[i]));
	}
	if (!config->level_count)
		copy_hardware(config, parser->usual);
	if (parser->icache) {
		config->icache.policy = parser->usual.policy;
		check("--icache", parser->icache, geometry_parse(&config->icache, parser->icache));
	}
	config->tlb.policy = parser->usual.policy;
	config->frames.policy = parser->usual.policy;
	if (parser->tlb)
		check("--tlb", parser->tlb,
		      geometry_parse_pages(&config->tlb, parser->tlb, parser->page));
	if (parser->frames)
		check("--frames", parser->frames,
		      geometry_parse_pages(&config->frames, parser->frames, parser->page));
	error = machine_config_check(config);
	if (error)
		die(EXIT_USAGE, "%s", error);
}

static void resolve(const struct parser *parser, struct request *request)
{
	const struct generator *generator = request->generator;
	struct machine_config *config = &request->config;
	int sources = !!request->path + !!request->command + !!generator;

	config->cores = config->cores ?: generator ? generator->cores : 1;
	resolve_config(parser, config);
	request->dialect.words_allowed = !config->levels[config->level_count - 1].line_shift &&
					 !config->tlb.line_shift && !config->frames.line_shift;
	if (sources > 1 || (!sources && isatty(STDIN_FILENO)))
		die(EXIT_USAGE, "give one trace: a file, a pipe, --experiment NAME or -- CMD");
	if (!sources)
		request->path = "-";
	if (request->emit && !request->variant)
		die(EXIT_USAGE, "--emit needs --experiment NAME:VARIANT");
	if (parser->size && !generator)
		die(EXIT_USAGE, "--size needs --experiment; a cache's size goes in --cache");
	if (generator)
		request->workload = (struct workload){
			.size = parser->size ? option_integer("--size", parser->size, 1,
							      generator->max_size) :
					       generator->size,
			.cores = config->cores,
			.line = geometry_line(config->levels),
		};
}

static void add_level(struct parser *parser, const char *text)
{
	unsigned int *count = &parser->request->config.level_count;

	if (*count == MAX_LEVELS)
		die(EXIT_USAGE, "--cache: there can be at most %d levels", MAX_LEVELS);
	parser->levels[(*count)++] = text;
}

/* After --cache, more levels need no option of their own. */
static bool is_level(const struct parser *parser, const char *arg)
{
	return *parser->levels && g_regex_match_simple("^[0-9][^:/]*:[^:/]+:[0-9]", arg, 0, 0) &&
	       access(arg, F_OK);
}

static void add_argument(struct parser *parser, char *arg, struct argp_state *state)
{
	struct request *request = parser->request;

	if (state->quoted && state->next > state->quoted) {
		request->command = &state->argv[state->next - 1];
		state->next = state->argc;
	} else if (is_level(parser, arg)) {
		add_level(parser, arg);
	} else if (request->path) {
		die(EXIT_USAGE, "'%s' and '%s' are two traces; a command goes after --",
		    request->path, arg);
	} else {
		request->path = arg;
	}
}

static error_t parse_machine_option(int key, const char *arg, struct parser *parser)
{
	static const char *const writes[] = { "back", "through" };
	struct machine_config *config = &parser->request->config;

	switch (key) {
	case OPT_CACHE:
		add_level(parser, arg);
		break;
	case OPT_ICACHE:
		parser->icache = arg;
		parser->request->instructions = true;
		break;
	case OPT_POLICY:
		parser->usual.policy = option_choice("--policy", arg, policy_names);
		break;
	case OPT_WRITE:
		parser->usual.write_through = option_choice("--write", arg, writes);
		break;
	case OPT_AROUND:
		parser->usual.write_around = true;
		break;
	case OPT_TLB:
		parser->tlb = arg;
		break;
	case OPT_FRAMES:
		parser->frames = arg;
		break;
	case OPT_PAGE:
		parser->page = option_size("--page", arg, 1, 1ull << 34);
		check("--page", arg,
		      parser->page & (parser->page - 1) ? "not a power of two" : NULL);
		break;
	case OPT_CORES:
		config->cores = option_integer("--cores", arg, 1, MAX_CORES);
		break;
	case OPT_PROTOCOL:
		parser->request->protocol = option_choice("--protocol", arg, protocol_names);
		break;
	case OPT_SEED:
		config->seed = option_integer("--seed", arg, 0, UINT32_MAX);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	static const char *const radixes[] = { "10", "16" };
	struct parser *parser = state->input;
	struct request *request = parser->request;

	switch (key) {
	case OPT_FORMAT:
		request->format = &formats[option_choice("--format", arg, formats)];
		break;
	case OPT_RADIX:
		request->dialect.radix = option_choice("--radix", arg, radixes) ? 16 : 10;
		break;
	case OPT_KEY:
		request->dialect.key = arg;
		break;
	case OPT_INSTRUCTIONS:
		request->instructions = true;
		break;
	case OPT_STRADDLE:
		request->config.straddle = true;
		break;
	case OPT_EXPERIMENT:
		choose_experiment(request, arg);
		break;
	case 'n':
		parser->size = arg;
		break;
	case OPT_EMIT:
		request->emit = true;
		break;
	case OPT_CLASSIFY:
		request->config.classify = true;
		break;
	case ARGP_KEY_ARG:
		add_argument(parser, arg, state);
		break;
	default:
		return parse_machine_option(key, arg, parser);
	}
	return 0;
}

void request_parse(struct request *request, int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse_option,
		.children = json_and_plot_options,
		.args_doc = "[TRACE]\n-- CMD...",
		.doc = "Simulate caches, a TLB and page frames on a trace of addresses: a file, "
		       "standard input, an experiment, or CMD run under Valgrind.\v"
		       "Examples:\n"
		       "  sluice cache sim --cache 48k:12:64 --cache 1M:16:64 --classify "
		       "app.trace\n"
		       "  sluice cache sim --cache 1000:full:1 --key lbn blocks.csv\n"
		       "  sluice cache sim --tlb 64:4 -- sort /etc/passwd\n"
		       "  sluice cache sim --experiment false-sharing --cores 8",
	};
	struct parser parser = { .request = request, .page = 4096 };

	*request = (struct request){ .config.seed = 1 };
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &parser);
	resolve(&parser, request);
}
