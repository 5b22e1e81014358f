// SPDX-License-Identifier: MIT
/*
 * Two players take turns on one CPU. With nothing to do, a turn is the switch itself. When each
 * reads its own data in its turn, and both do not fit in the cache, it has to refill that too.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache.h"
#include "chase.h"

#define TRIAL 5e-3
#define USUAL_L2 (512 << 10)
#define WARM_TURNS 2

struct game {
	struct lab *lab;
	struct chase data[2];
	uint64_t steps; /* of reading, in a turn */
	uint64_t turns; /* of each player */
	const struct kind *kind;
	int pipes[2][2]; /* to each player */
};

struct player {
	struct game *game;
	int index;
};

struct kind {
	const char *name;
	void (*start)(struct player *players);
	/* Returns when it is this player's turn again. */
	void (*pass)(const struct player *player);
};

static void *play(void *context)
{
	const struct player *player = context;
	struct game *game = player->game;

	for (uint64_t turn = 0; turn < WARM_TURNS + game->turns; turn++) {
		if (turn == WARM_TURNS && !player->index)
			watch_start(game->lab);
		if (game->steps)
			chase_walk(&game->data[player->index], game->lab->cpus[0], game->steps, 0);
		game->kind->pass(player);
	}
	if (!player->index)
		watch_stop(game->lab);
	return NULL;
}

static void start_alone(struct player *players)
{
	play(players);
}

/* Takes the other's turn too, on the same data. */
static void pass_to_self(const struct player *player)
{
	struct game *game = player->game;

	chase_walk(game->data, game->lab->cpus[0], game->steps, 0);
}

static void *first_coroutine(void *context)
{
	struct player *players = context;
	int error = sluice_co_spawn(play, &players[1], NULL);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot start a coroutine");
	return play(players);
}

static void start_coroutines(struct player *players)
{
	int error = sluice_co_run(1, first_coroutine, players);

	if (error)
		die_errno(EXIT_FAILURE, error, "cannot run coroutines");
}

static void pass_by_yield(const struct player *player)
{
	sluice_co_yield();
}

static bool await_turn(const struct player *player)
{
	char byte;

	return read(player->game->pipes[player->index][0], &byte, 1) == 1;
}

static void pass_by_pipe(const struct player *player)
{
	if (write(player->game->pipes[!player->index][1], "", 1) != 1)
		die_errno(EXIT_FAILURE, errno, "cannot pass the turn");
	/* The second player's last wait ends when the first hangs up. */
	if (!await_turn(player) && !player->index)
		die(EXIT_FAILURE, "the other process has ended");
}

static void *play_second(void *player)
{
	return await_turn(player) ? play(player) : NULL;
}

static void open_pipes(struct game *game)
{
	if (pipe(game->pipes[0]) || pipe(game->pipes[1]))
		die_errno(EXIT_FAILURE, errno, "cannot make a pipe");
}

/* Closes the ends that @player uses. */
static void hang_up(const struct player *player)
{
	close(player->game->pipes[player->index][0]);
	close(player->game->pipes[!player->index][1]);
}

static void start_threads(struct player *players)
{
	GThread *second;

	open_pipes(players->game);
	second = g_thread_new("second", play_second, &players[1]);
	play(players);
	hang_up(&players[0]);
	g_thread_join(second);
	hang_up(&players[1]);
}

static void start_processes(struct player *players)
{
	pid_t second;

	open_pipes(players->game);
	fflush(stdout);
	second = fork();
	if (second < 0)
		die_errno(EXIT_FAILURE, errno, "cannot start a process");
	hang_up(&players[!!second]);
	if (!second) {
		play_second(&players[1]);
		_exit(EXIT_SUCCESS);
	}
	play(players);
	hang_up(&players[0]);
	waitpid(second, NULL, 0);
}

enum {
	COROUTINE,
	THREAD,
	PROCESS,
	KINDS
};

static const struct kind alone = { "alone", start_alone, pass_to_self };
static const struct kind kinds[KINDS] = {
	[COROUTINE] = { "coroutine", start_coroutines, pass_by_yield },
	[THREAD] = { "thread", start_threads, pass_by_pipe },
	[PROCESS] = { "process", start_processes, pass_by_pipe },
};

struct results {
	struct sample warm, bare[KINDS], loaded[KINDS];
	struct sample refill[KINDS]; /* loaded less the other two, round by round */
};

static double trial(struct lab *lab, void *context, uint64_t count)
{
	struct game *game = context;
	struct player players[] = { { game, 0 }, { game, 1 } };

	game->turns = count;
	game->kind->start(players);
	return 2.0 * count;
}

static double take(struct game *game, const struct kind *kind, bool loaded, struct sample *sample)
{
	game->kind = kind;
	game->steps = loaded ? game->data->nodes->len : 0;
	sample_take(game->lab, sample, TRIAL, trial, game);
	return sample->times[sample->taken - 1];
}

static void measure(struct lab *lab, size_t size, struct results *results)
{
	struct game game = { .lab = lab };

	for (int i = 0; i < 2; i++) {
		chase_init(&game.data[i], lab, size, true);
		chase_grow(&game.data[i], size / lab_line(lab), lab_line(lab));
	}
	for (unsigned int round = 0; round < lab->rounds; round++) {
		double warm = take(&game, &alone, true, &results->warm);

		for (int i = 0; i < KINDS; i++) {
			double bare = take(&game, &kinds[i], false, &results->bare[i]);
			double loaded = take(&game, &kinds[i], true, &results->loaded[i]);

			results->refill[i].times[results->refill[i].taken++] = loaded - bare - warm;
		}
	}
	for (int i = 0; i < 2; i++)
		chase_destroy(&game.data[i]);
}

static void read_result(struct report *report, size_t size, const struct results *results)
{
	double refill = sample_median(&results->refill[PROCESS]);

	report_say(report,
		   "A switch takes %s between coroutines, %s between threads and %s between "
		   "processes; ",
		   format_time(sample_median(&results->bare[COROUTINE])).text,
		   format_time(sample_median(&results->bare[THREAD])).text,
		   format_time(sample_median(&results->bare[PROCESS])).text);
	if (sample_timing(&results->refill[PROCESS]).low > 0)
		report_say(
			report,
			"a process that reads %s in each turn then loses %s more to refilling the "
			"cache.",
			format_size(size).text, format_time(refill).text);
	else
		report_say(report, "the cost of refilling %s is lost in the noise.",
			   format_size(size).text);
}

static void add_row(struct report *report, const char *kind, size_t size, double refill,
		    const struct sample *turn)
{
	table_text(report->rows, kind);
	table_integer(report->rows, size);
	table_real(report->rows, refill);
	table_real(report->rows, sample_median(turn));
	report_end_row(report, turn);
}

void switch_experiment(struct lab *lab, struct report *report)
{
	static const struct column columns[] = {
		{ "kind", "BETWEEN", COLUMN_TEXT, 0 },
		{ "data", "DATA", COLUMN_SIZE, 0 },
		{ "refill", "REFILL", COLUMN_TIME, 0 },
		{ "seconds", "TURN", COLUMN_TIME, 0 },
	};
	/* One player's data fits in L2, and both players' do not. */
	size_t size = (lab->hardware.levels[1].size ?: USUAL_L2) / 4 * 3;
	g_autofree struct results *results = g_new0(struct results, 1);

	report_table(report, columns);
	measure(lab, size, results);
	report->chart = plot_bars("Switching", (struct plot_axis){ "time", PLOT_SECONDS, true });
	for (int i = 0; i < KINDS; i++) {
		add_row(report, kinds[i].name, 0, NAN, &results->bare[i]);
		plot_bar_spread(report->chart, "switch", kinds[i].name,
				sample_spread(&results->bare[i]));
		plot_bar_spread(report->chart, "refill", kinds[i].name,
				sample_spread(&results->refill[i]));
	}
	add_row(report, "no switch", size, NAN, &results->warm);
	for (int i = 0; i < KINDS; i++)
		add_row(report, kinds[i].name, size, sample_median(&results->refill[i]),
			&results->loaded[i]);
	read_result(report, size, results);
}
