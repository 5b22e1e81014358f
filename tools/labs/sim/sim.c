// SPDX-License-Identifier: MIT
/* sluice cache sim: joins a trace to the simulated machines, and those to a summary. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "labs/cache/cache.h"
#include "common/output.h"
#include "consumer.h"
#include "request.h"
#include "source.h"
#include "summary.h"

static void run_machines(void *context, const struct access *accesses, size_t count)
{
	struct machine **machines = context;

	for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
		if (machines[protocol])
			machine_run(machines[protocol], accesses, count);
}

static void print_accesses(void *context, const struct access *accesses, size_t count)
{
	static const char letters[] = "?LSM";
	const struct workload *workload = context;

	for (const struct access *access = accesses; access < accesses + count; access++) {
		if (workload->cores > 1)
			printf("%u", access->core);
		printf(" %c %08" PRIx64 ",%u\n", letters[access->kind], access->address,
		       access->size);
	}
}

/* Returns false if a traced command failed. */
static bool feed(const struct request *request, const char *variant, struct trace *trace)
{
	if (request->command)
		return source_command(trace, request->command,
				      output_options.json ? STDERR_FILENO : -1);
	if (request->generator)
		generate(request->generator, variant, &request->workload, trace->sink);
	else
		source_file(trace, request->path);
	return true;
}

static void announce(const struct trace *trace)
{
	uint64_t words = trace->dialect.words;

	if (*trace->dialect.assumption)
		complain("%s", trace->dialect.assumption);
	if (words && words < trace->records)
		complain("%" PRIu64 " of the %" PRIu64 " keys are words, and the others numbers",
			 words, trace->records);
	if (!trace->records)
		complain("the trace has no records; lackey needs --trace-mem=yes to write them");
}

static bool simulate(const struct request *request, const char *variant, struct trace *trace,
		     struct summary *summary)
{
	const char *name = request->command ? request->command[0] : request->path;
	struct machine *machines[PROTOCOLS] = {};
	struct consumer *consumer;
	bool succeeded;

	for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
		if (protocol == request->protocol || request->config.cores > 1)
			machines[protocol] = machine_new(&request->config, protocol);
	consumer = consumer_start((struct sink){ run_machines, machines });
	trace->sink = (struct sink){ consumer_take, consumer };
	succeeded = feed(request, variant, trace);
	consumer_finish(consumer);

	if (!request->generator)
		announce(trace);
	summary_add(summary, variant ?: name, machines, request->protocol);
	for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
		g_clear_pointer(&machines[protocol], machine_free);
	return succeeded;
}

static int run(int argc, char **argv)
{
	struct request request;
	struct summary *summary;
	struct trace trace;
	bool several, succeeded = true;

	request_parse(&request, argc, argv);
	if (request.emit) {
		generate(request.generator, request.variant, &request.workload,
			 (struct sink){ print_accesses, &request.workload });
		return EXIT_SUCCESS;
	}
	trace = (struct trace){
		.format = request.format,
		.dialect = request.dialect,
		.cores = request.config.cores,
		.instructions = request.instructions,
	};
	several = request.generator && !request.variant;
	summary = summary_new(&request.config, several);
	for (size_t i = 0; several && request.generator->variants[i]; i++)
		simulate(&request, request.generator->variants[i], &trace, summary);
	if (!several)
		succeeded = simulate(&request, request.variant, &trace, summary);
	summary_finish(summary, trace.left_out);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command sim_command = { "sim", "Simulate any cache on a trace or a program", run };
