// SPDX-License-Identifier: MIT
/*
 * time = instructions x CPI x cycle. The loops are in assembly, so their instructions are known.
 * An add that needs the last add's result takes exactly one cycle, which gives the cycle's length.
 */
#include <stdlib.h>

#include "cache.h"

#ifdef __x86_64__

#define TRIAL 4e-3
#define PASSES_A_COUNT 256
/* The arithmetic instructions in a pass; the loop's own two run beside them. */
#define UNROLL 96
/* Far more outcomes than a branch predictor can learn. */
#define COINS (1 << 20)

/* Applies @op to each of @registers in turn: one chain of dependent instructions for each. */
#define ARITHMETIC(name, op, registers, chains)                                                \
	static __attribute__((noinline)) void name(uint64_t passes)                            \
	{                                                                                      \
		__asm__ volatile(".p2align 6\n1: .rept %c[repeats]\n"                          \
				 ".irp to," registers "\n" op " %[x],%%\\to\n.endr\n"          \
				 ".endr\ndec %[passes]\njnz 1b"                                \
				 : [passes] "+&c"(passes)                                      \
				 : [x] "b"(3ul), [repeats] "i"(UNROLL / (chains))              \
				 : "cc", "rax", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", \
				   "r12", "r13", "r14", "r15");                                \
	}

#define TWELVE "rax,rdx,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15"

ARITHMETIC(dependent_adds, "add", "rax", 1)
ARITHMETIC(independent_adds, "add", TWELVE, 12)
ARITHMETIC(dependent_multiplies, "imul", "rax", 1)
ARITHMETIC(independent_multiplies, "imul", TWELVE, 12)

/* Five instructions for each coin, and one more for heads. */
static __attribute__((noinline)) uint64_t count_heads(const uint8_t *coins, uint64_t count)
{
	uint64_t heads = 0;

	__asm__ volatile(".p2align 6; 1: cmpb $0,(%[coins]); je 2f; inc %[heads];"
			 "2: inc %[coins]; dec %[count]; jnz 1b"
			 : [heads] "+r"(heads), [coins] "+r"(coins), [count] "+r"(count)
			 :
			 : "cc", "memory");
	return heads;
}

enum {
	DEPENDENT_ADD,
	INDEPENDENT_ADD,
	DEPENDENT_MUL,
	INDEPENDENT_MUL,
	SORTED,
	SHUFFLED,
	LOOPS
};

struct loop {
	const char *name;
	double instructions; /* in an operation */
	void (*arithmetic)(uint64_t passes);
	const uint8_t *coins;
	struct sample sample;
};

static double trial(struct lab *lab, void *context, uint64_t count)
{
	const struct loop *loop = context;
	uint64_t heads = 0;

	watch_start(lab);
	if (loop->arithmetic)
		loop->arithmetic(count * PASSES_A_COUNT);
	for (uint64_t i = 0; loop->coins && i < count; i++)
		heads += count_heads(loop->coins, COINS);
	watch_stop(lab);
	if (loop->coins && heads != count * COINS / 2)
		die(EXIT_FAILURE, "the %s counted wrong", loop->name);
	return (double)count * (loop->coins ? COINS : PASSES_A_COUNT * UNROLL);
}

/* Half heads and half tails, twice: sorted, then shuffled. */
static uint8_t *toss_coins(GRand *rand)
{
	uint8_t *sorted = g_malloc0(2ul * COINS), *shuffled = sorted + COINS;

	memset(sorted, 1, COINS / 2);
	for (int i = 0; i < COINS; i++) {
		int other = g_rand_int_range(rand, 0, i + 1);

		shuffled[i] = shuffled[other];
		shuffled[other] = sorted[i];
	}
	return sorted;
}

static double cycles_of(const struct loop *loops, int loop)
{
	return sample_median(&loops[loop].sample) / sample_median(&loops[DEPENDENT_ADD].sample);
}

static void add_row(struct report *report, const struct loop *loop, double cycle)
{
	struct plot_value time = sample_spread(&loop->sample);
	double unit = cycle * loop->instructions;

	table_text(report->rows, loop->name);
	table_real(report->rows, time.value);
	table_real(report->rows, loop->instructions);
	table_real(report->rows, time.value / unit);
	table_real(report->rows, cycle);
	report_end_row(report, &loop->sample);
	plot_bar_spread(
		report->chart, "", loop->name,
		(struct plot_value){ time.value / unit, time.low / unit, time.high / unit });
}

void pipeline_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "loop", "OPERATION", COLUMN_TEXT, 0 },
		{ "seconds", "TIME", COLUMN_TIME, 0 },
		{ "length", "= INSTRUCTIONS", COLUMN_NUMBER, 1 },
		{ "cpi", "x CPI", COLUMN_NUMBER, 2 },
		{ "cycle", "x CYCLE", COLUMN_TIME, 0 },
	};
	g_autofree uint8_t *coins = toss_coins(lab->rand);
	struct loop loops[LOOPS] = {
		[DEPENDENT_ADD] = { "dependent add", 1, .arithmetic = dependent_adds },
		[INDEPENDENT_ADD] = { "independent add", 1, .arithmetic = independent_adds },
		[DEPENDENT_MUL] = { "dependent multiply", 1, .arithmetic = dependent_multiplies },
		[INDEPENDENT_MUL] = { "independent multiply", 1,
				      .arithmetic = independent_multiplies },
		[SORTED] = { "predictable branch", 5.5, .coins = coins },
		[SHUFFLED] = { "random branch", 5.5, .coins = coins + COINS },
	};
	double cycle;

	for (unsigned int i = 0; i < lab->rounds * LOOPS; i++)
		sample_take(lab, &loops[i % LOOPS].sample, TRIAL, trial, &loops[i % LOOPS]);
	cycle = sample_median(&loops[DEPENDENT_ADD].sample);
	report_table(report, columns);
	report->chart = plot_bars(
		"Pipeline", (struct plot_axis){ "cycles an instruction", PLOT_NUMBER, false });
	for (int i = 0; i < LOOPS; i++)
		add_row(report, &loops[i], cycle);
	/* Half of the random branches are guessed wrong. */
	report_say(
		report,
		"At %.2f GHz, this CPU does %.1f adds a cycle when none waits for another, needs "
		"%.1f cycles for a multiply that does wait, and loses about %.0f cycles to each "
		"branch that it guesses wrong.",
		1e-9 / cycle, 1 / cycles_of(loops, INDEPENDENT_ADD),
		cycles_of(loops, DEPENDENT_MUL),
		2 * (cycles_of(loops, SHUFFLED) - cycles_of(loops, SORTED)));
}

#else

void pipeline_experiment(struct lab *lab, struct report *report)
{
	report_say(report, "This experiment is written in x86-64 assembly, and cannot run here.");
}

#endif
