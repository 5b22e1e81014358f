// SPDX-License-Identifier: MIT
/*
 * wordcount FOLDER...: counts the words in every file below, with map-reduce on a pool.
 *
 * Each file becomes a tally: lines of "word count", sorted by word. Workers merge tallies in pairs,
 * fetching them from each other, and only the last comes to the master. Under mpirun the same
 * program uses every rank.
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sluice.h>

static void *need(void *memory)
{
	if (!memory)
		errx(1, "out of memory");
	return memory;
}

/* A tally under construction. */
struct tally {
	FILE *lines;
	char *text;
	size_t size;
};

static void begin(struct tally *tally)
{
	tally->lines = need(open_memstream(&tally->text, &tally->size));
}

static int give(struct sluice_call *call, struct tally *tally)
{
	int error = fclose(tally->lines) ? -ENOMEM :
					   sluice_return(call, tally->text, tally->size + 1);

	free(tally->text);
	return error;
}

/* The file in lower case, with a NUL for all that is not a letter. */
static int read_letters(const char *path, char **text, size_t *size)
{
	FILE *file = fopen(path, "r"), *letters;
	int error;

	if (!file)
		return -errno;
	letters = need(open_memstream(text, size));
	for (int c; (c = getc_unlocked(file)) != EOF;)
		putc_unlocked(isalpha(c) ? tolower(c) : '\0', letters);
	error = ferror(file) ? -EIO : 0;
	fclose(file);
	return fclose(letters) ? -ENOMEM : error;
}

static int by_spelling(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int count(struct sluice_call *call)
{
	char *text = NULL, **words;
	size_t size = 0, nr_words = 0;
	int error = read_letters(call->args.data, &text, &size);
	struct tally tally;

	if (error) {
		free(text);
		return sluice_fail(call, error, "%s: %s", (const char *)call->args.data,
				   strerror(-error));
	}
	words = need(calloc(size / 2 + 1, sizeof(*words)));
	for (char *word = text; word < text + size; word += strlen(word) + 1)
		if (*word)
			words[nr_words++] = word;
	qsort(words, nr_words, sizeof(*words), by_spelling);

	begin(&tally);
	for (size_t first = 0, i = 1; i <= nr_words; i++) {
		if (i == nr_words || strcmp(words[i], words[first])) {
			fprintf(tally.lines, "%s %zu\n", words[first], i - first);
			first = i;
		}
	}
	free(words);
	free(text);
	return give(call, &tally);
}

/* Moves on to the next line, and returns the count of this one. */
static long pop(const char **line)
{
	char *end;
	long count = strtol(strchr(*line, ' '), &end, 10);

	*line = end + 1;
	return count;
}

static int merge(struct sluice_call *call)
{
	const void *halves[2];
	struct tally tally;

	for (int i = 0; i < 2; i++) {
		ssize_t size = sluice_future_fetch(call->args.futures[i], &halves[i],
						   SLUICE_FOREVER);

		if (size < 0)
			return size;
	}
	begin(&tally);
	for (const char *a = halves[0], *b = halves[1]; *a || *b;) {
		int order = !*a ? 1 : !*b ? -1 : strncmp(a, b, strcspn(a, " ") + 1);
		const char *word = order <= 0 ? a : b;
		long sum = (order <= 0 ? pop(&a) : 0) + (order >= 0 ? pop(&b) : 0);

		fprintf(tally.lines, "%.*s %ld\n", (int)strcspn(word, " "), word, sum);
	}
	return give(call, &tally);
}

static struct iovec *paths;
static size_t nr_paths;

static int note(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	if (kind == FTW_DNR || kind == FTW_NS)
		err(1, "%s", path);
	if (!S_ISREG(status->st_mode))
		return 0;
	if (!(nr_paths & (nr_paths + 1)))
		paths = need(reallocarray(paths, 2 * nr_paths + 1, sizeof(*paths)));
	paths[nr_paths++] = (struct iovec){ need(strdup(path)), strlen(path) + 1 };
	return 0;
}

int main(int argc, char **argv)
{
	static const struct sluice_function functions[] = { { "count", count },
							    { "merge", merge },
							    {} };
	struct sluice_future_stat failure = {};
	sluice_future *total = NULL;
	const void *text = "";
	sluice_pool *pool;
	ssize_t result = sluice_pool_create(functions, 0, &pool) ?: sluice_pool_add(pool, 0);

	if (result < 0)
		errx(1, "no workers: %s", sluice_strerror(result));
	if (argc < 2)
		errx(2, "usage: wordcount FOLDER...");
	for (int i = 1; i < argc; i++)
		if (nftw(argv[i], note, 16, FTW_PHYS))
			err(1, "%s", argv[i]);

	if (nr_paths)
		result = sluice_pool_mapreduce(pool, "count", "merge", paths, nr_paths, &total) ?:
				 sluice_future_fetch(total, &text, SLUICE_FOREVER);
	if (total)
		sluice_future_stat(total, &failure);
	if (result < 0)
		errx(1, "%s", total ? failure.reason : sluice_strerror(result));
	fputs(text, stdout);
	sluice_future_free(total);
	sluice_pool_destroy(pool, SLUICE_FOREVER);
	return fflush(stdout) || ferror(stdout);
}
