// SPDX-License-Identifier: MIT
/*
 * The grammar is that of POSIX's Shell Command Language, with bash's additions. Inputs are passed
 * in variables, so a script that is misread here may get the wrong text, but never runs an input.
 */
#include "script.h"

#include <ctype.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define WORD_ENDS " \t\n;&|()<>"
#define MAX_DEPTH 64
#define MAX_HERE_DOCUMENTS 16 /* on one line */

#define UNBALANCED "a quote or a bracket of the script is not closed"
#define EVALUATED                                                                         \
	"a placeholder is in code for eval, trap or an inner sh -c, which would run the " \
	"input: set a variable first, as in export x={}, and write \"$x\" there"

struct here_document {
	char *delimiter;
	bool quoted, strips_tabs;
};

struct scanner {
	char *text; /* a copy, in which a NUL ends the part that is being read */
	size_t at;
	const struct placeholder_syntax *syntax;
	struct script *out;
	const char *forbidden; /* why no placeholder may stand here, or NULL */
	bool unquotable;
	unsigned int depth;
	struct here_document pending[MAX_HERE_DOCUMENTS];
	unsigned int nr_pending;
};

/* The simple command that is being read. */
struct command_state {
	bool named;	 /* its name has been seen */
	bool evaluates;	 /* it is eval or trap */
	bool wants_word; /* the next word stands alone: a redirection's, or the subject of a case */
	struct script_finder finder;
};

static void scan_commands(struct scanner *s, bool in_brackets);
static void scan_double_quotes(struct scanner *s, bool joined);
static void scan_expansion(struct scanner *s, enum quoting where);

static bool is_one_of(const char *word, const char *words)
{
	size_t length = strlen(word);

	for (const char *at = words; length && (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

bool is_bash_function(const char *name)
{
	char *variable = must_format("BASH_FUNC_%s%%%%", name);
	bool found = getenv(variable);

	free(variable);
	return found;
}

bool script_finder_step(struct script_finder *finder, const char *word)
{
	static const char shells[] = "sh ash dash bash ksh zsh";
	static const char wrappers[] = "env nice nohup time timeout sudo doas setsid stdbuf ionice "
				       "taskset chrt flock exec command xargs busybox";
	bool first = !finder->started, skipped = finder->skips_word;

	finder->started = true;
	finder->skips_word = false;
	if (finder->given_up || skipped)
		return false;
	if (!finder->in_shell) {
		finder->in_shell = is_one_of(basename(word), shells);
		finder->given_up = first && !finder->in_shell &&
				   !is_one_of(basename(word), wrappers);
		return false;
	}
	if (*word != '-' && *word != '+') {
		finder->given_up = true;
		return finder->has_c;
	}
	if (word[1] != '-') {
		finder->has_c |= !!strchr(word, 'c');
		finder->skips_word = strpbrk(word, "oO");
	}
	return false;
}

static char peek(const struct scanner *s)
{
	return s->text[s->at];
}

static bool accept(struct scanner *s, const char *token)
{
	bool found = !strncmp(s->text + s->at, token, strlen(token));

	s->at += found ? strlen(token) : 0;
	return found;
}

static void refuse(struct scanner *s, const char *why)
{
	s->out->refusal = s->out->refusal ?: why;
}

static void expect(struct scanner *s, const char *token)
{
	if (!accept(s, token))
		refuse(s, UNBALANCED);
}

static bool sees_placeholder(const struct scanner *s)
{
	return placeholder_at(s->syntax, s->text, s->at, &(struct placeholder){});
}

static bool scan_placeholder(struct scanner *s, enum quoting where, bool joined)
{
	struct placeholder found;

	if (!placeholder_at(s->syntax, s->text, s->at, &found))
		return false;
	if (s->forbidden)
		refuse(s, s->forbidden);
	found.quoting = where;
	found.joined = joined || where >= IN_HERE_DOCUMENT;
	s->out->unquotable |= s->unquotable || where >= IN_HERE_DOCUMENT;
	placeholders_add(&s->out->placeholders, &found);
	s->at = found.end;
	return true;
}

/* Reads a placeholder, an escaped byte, an expansion or a plain byte. */
static void scan_piece(struct scanner *s, enum quoting where, bool joined)
{
	if (scan_placeholder(s, where, joined))
		return;
	if (accept(s, "\\")) {
		if (sees_placeholder(s))
			refuse(s, "a backslash stands before a placeholder");
		s->at += !!peek(s);
	} else if (peek(s) == '$' || peek(s) == '`') {
		scan_expansion(s, where);
	} else {
		s->at++;
	}
}

static void scan_single_quotes(struct scanner *s, bool joined)
{
	while (peek(s) && peek(s) != '\'')
		if (!scan_placeholder(s, IN_SINGLE_QUOTES, joined))
			s->at++;
	expect(s, "'");
}

static void scan_double_quotes(struct scanner *s, bool joined)
{
	while (peek(s) && peek(s) != '"')
		scan_piece(s, IN_DOUBLE_QUOTES, joined);
	expect(s, "\"");
}

static void scan_until(struct scanner *s, const char *ends, bool joined)
{
	while (sees_placeholder(s) || !strchr(ends, peek(s))) {
		if (accept(s, "'"))
			scan_single_quotes(s, joined);
		else if (accept(s, "\""))
			scan_double_quotes(s, joined);
		else
			scan_piece(s, UNQUOTED, joined);
	}
}

/* Up to the bracket that closes the one before the cursor. */
static void scan_arithmetic(struct scanner *s, char open, char close)
{
	for (int depth = 1; peek(s);) {
		if (!sees_placeholder(s))
			depth += (peek(s) == open) - (peek(s) == close);
		if (!depth)
			return;
		scan_piece(s, IN_ARITHMETIC, true);
	}
}

/* After "${". Bash takes an index and an offset for arithmetic. */
static void scan_parameter(struct scanner *s, enum quoting where)
{
	const char *forbidden = s->forbidden;
	size_t start = s->at, name;

	s->at += peek(s) == '#' || peek(s) == '!';
	name = strspn(s->text + s->at, NAME_BYTES);
	s->at += name ?: peek(s) && peek(s) != '}' && !sees_placeholder(s);
	if (s->at == start)
		s->forbidden = "a placeholder stands for the name of a variable";
	if (accept(s, "[")) {
		scan_arithmetic(s, '[', ']');
		expect(s, "]");
	}
	if (peek(s) == ':' && !strchr("-=?+", s->text[s->at + 1])) {
		scan_arithmetic(s, '{', '}');
	} else if (where == UNQUOTED) {
		scan_until(s, "}", true);
	} else {
		/* Whether a single quote quotes here depends on the operator, and on the shell. */
		while (peek(s) && (sees_placeholder(s) || peek(s) != '}')) {
			if (peek(s) == '\'' || where != IN_DOUBLE_QUOTES)
				s->forbidden = "shells differ on the quoting of this ${...}: set a "
					       "variable first, as in x={}";
			if (accept(s, "\""))
				scan_double_quotes(s, true);
			else
				scan_piece(s, UNQUOTED, true);
		}
	}
	expect(s, "}");
	s->forbidden = forbidden;
}

/* Reads up to @end with @scan, which sees nothing beyond. */
static void scan_part(struct scanner *s, size_t end, const char *forbidden,
		      void (*scan)(struct scanner *s))
{
	const char *before = s->forbidden;
	char hidden = s->text[end];

	s->text[end] = '\0';
	s->forbidden = before ?: forbidden;
	scan(s);
	s->forbidden = before;
	s->text[end] = hidden;
	s->at = end;
}

static void scan_script(struct scanner *s)
{
	scan_commands(s, false);
}

static void scan_literal(struct scanner *s)
{
	while (peek(s))
		if (!scan_placeholder(s, IN_HERE_DOCUMENT, true))
			s->at++;
}

static void scan_expanded(struct scanner *s)
{
	while (peek(s))
		scan_piece(s, IN_HERE_DOCUMENT, true);
}

/* Where the next @quote is that has no backslash, or the end. */
static size_t find_unescaped(const struct scanner *s, char quote)
{
	size_t at = s->at;

	while (s->text[at] && s->text[at] != quote)
		at += s->text[at] == '\\' && s->text[at + 1] ? 2 : 1;
	return at;
}

static void scan_backquotes(struct scanner *s)
{
	size_t end = find_unescaped(s, '`');
	bool escapes = memchr(s->text + s->at, '\\', end - s->at);

	scan_part(s, end,
		  escapes ? "a placeholder is in `...` with a backslash: write $(...)" : NULL,
		  scan_script);
	expect(s, "`");
}

/* Not every sh knows $'...', and the others end it at an escaped quote. */
static void scan_c_string(struct scanner *s)
{
	size_t end = find_unescaped(s, '\'');
	bool has_quote = memchr(s->text + s->at, '\'', end - s->at);

	scan_part(s, end, "a placeholder is in $'...': put it outside", scan_literal);
	expect(s, "'");
	if (has_quote)
		s->forbidden =
			"shells differ on where $'...\\'...' ends: write \"'\" for the quote";
}

/* ${#} and ${1} are the shell's own. */
static void check_after_dollar(struct scanner *s)
{
	struct placeholder found;

	if (placeholder_at(s->syntax, s->text, s->at, &found) && found.kind != JOB_NUMBER &&
	    !found.position)
		refuse(s, "a $ stands before a placeholder: write \\$ for the sign");
}

static void scan_after_dollar(struct scanner *s, enum quoting where)
{
	check_after_dollar(s);
	if (accept(s, "((")) {
		scan_arithmetic(s, '(', ')');
		expect(s, "))");
	} else if (accept(s, "[")) {
		scan_arithmetic(s, '[', ']');
	} else if (accept(s, "(")) {
		scan_commands(s, true);
	} else if (accept(s, "{")) {
		bool before = s->unquotable;

		s->unquotable = true;
		scan_parameter(s, where);
		s->unquotable = before;
	} else if (where == UNQUOTED && accept(s, "'")) {
		scan_c_string(s);
	} else {
		accept(s, "$");
	}
}

static bool descend(struct scanner *s)
{
	if (++s->depth <= MAX_DEPTH)
		return true;
	refuse(s, "the script nests too deeply");
	s->at += strlen(s->text + s->at);
	return false;
}

static void scan_expansion(struct scanner *s, enum quoting where)
{
	bool before = s->unquotable, backquote = peek(s) == '`';

	s->at++;
	s->unquotable |= backquote || where == IN_HERE_DOCUMENT;
	if (descend(s)) {
		if (backquote)
			scan_backquotes(s);
		else
			scan_after_dollar(s, where);
	}
	s->depth--;
	s->unquotable = before;
}

/* The text from @start to the cursor, without its quotes. */
static char *unquoted_since(const struct scanner *s, size_t start)
{
	char *word = must(strndup(s->text + start, s->at - start)), *to = word;

	for (const char *from = word; *from; from++)
		if (!strchr("'\"\\", *from))
			*to++ = *from;
	*to = '\0';
	return word;
}

/* After "<<". The body follows the line. */
static void scan_here_delimiter(struct scanner *s)
{
	struct here_document document = { .strips_tabs = accept(s, "-") };
	size_t before = s->out->placeholders.count, start;

	start = s->at += strspn(s->text + s->at, " \t");
	scan_until(s, WORD_ENDS, true);
	if (s->out->placeholders.count > before)
		refuse(s, "a placeholder is in the delimiter of a here-document");
	if (s->nr_pending == MAX_HERE_DOCUMENTS) {
		refuse(s, "a line has too many here-documents");
		return;
	}
	document.delimiter = unquoted_since(s, start);
	document.quoted = strlen(document.delimiter) != s->at - start;
	s->pending[s->nr_pending++] = document;
}

static void scan_here_document(struct scanner *s, const struct here_document *document)
{
	const char *line = s->text + s->at, *end = line;

	for (; *line; line = end += !!*end) {
		const char *word = line + (document->strips_tabs ? strspn(line, "\t") : 0);

		end = strchrnul(word, '\n');
		if ((size_t)(end - word) == strlen(document->delimiter) &&
		    !strncmp(word, document->delimiter, end - word))
			break;
	}
	if (document->quoted)
		scan_part(
			s, line - s->text,
			"a placeholder is in a here-document whose delimiter is quoted: write <<EOF",
			scan_literal);
	else
		scan_part(s, line - s->text, NULL, scan_expanded);
	s->at = end - s->text + !!*end;
}

static void scan_here_documents(struct scanner *s)
{
	struct here_document documents[MAX_HERE_DOCUMENTS];
	unsigned int count = s->nr_pending;

	memcpy(documents, s->pending, count * sizeof(*documents));
	s->nr_pending = 0;
	for (unsigned int i = 0; i < count; i++) {
		scan_here_document(s, &documents[i]);
		free(documents[i].delimiter);
	}
}

/* Gives the word from @start to the cursor to those placeholders that have none yet. */
static void finish_word(struct scanner *s, size_t start, size_t first, const char *evaluated)
{
	const struct placeholders *all = &s->out->placeholders;

	for (size_t i = first; i < all->count; i++) {
		struct placeholder *p = &all->list[i];

		if (p->word_end)
			continue;
		/* Whoever writes eval {} means the input to be code. */
		if (evaluated && placeholder_takes_value(p) &&
		    strlen(evaluated) != p->end - p->start)
			refuse(s, EVALUATED);
		p->word_start = p->joined ? p->start : start;
		p->word_end = p->joined ? p->end : s->at;
	}
}

static bool is_assignment(const char *word)
{
	size_t name = strspn(word, NAME_BYTES);

	return name && !isdigit((unsigned char)*word) && word[name + (word[name] == '+')] == '=';
}

/* Returns by how much the word changes the number of open case statements. */
static int note_command_name(struct scanner *s, struct command_state *command, const char *word,
			     size_t start)
{
	if (is_one_of(word, "! { if then elif else while until do time"))
		return 0;
	command->named = true;
	command->evaluates = is_one_of(word, "eval trap");
	command->wants_word = !strcmp(word, "case");
	s->out->last_command = start;
	s->out->calls_bash_function |= is_bash_function(word);
	return command->wants_word - !strcmp(word, "esac");
}

static int scan_word(struct scanner *s, struct command_state *command)
{
	size_t start = s->at, first = s->out->placeholders.count;
	bool alone = command->wants_word || (!command->named && is_assignment(s->text + start));
	bool evaluated = false;
	int nr_cases = 0;
	char *word;

	command->wants_word = false;
	scan_until(s, WORD_ENDS, alone);
	word = unquoted_since(s, start);
	/* Digits before a redirection are its descriptor. */
	alone |= !word[strspn(word, "0123456789")] && (peek(s) == '<' || peek(s) == '>');
	if (!alone && !command->named)
		nr_cases = note_command_name(s, command, word, start);
	else if (!strcmp(word, "{")) /* of bash's "function f {" */
		command->named = false;
	if (!alone && command->named)
		evaluated = script_finder_step(&command->finder, word) || command->evaluates;
	finish_word(s, start, first, evaluated ? word : NULL);
	free(word);
	return nr_cases;
}

/* After "(": a subshell, a function's brackets, a pattern, or bash's <(...) or ((...)). */
static void scan_brackets(struct scanner *s)
{
	size_t first = s->out->placeholders.count;

	if (descend(s) && accept(s, "(")) {
		scan_arithmetic(s, '(', ')');
		if (!accept(s, "))") && s->out->placeholders.count > first)
			refuse(s, "write ( ( for a subshell in a subshell");
	} else {
		scan_commands(s, true);
	}
	s->depth--;
}

static void scan_commands(struct scanner *s, bool in_brackets)
{
	struct command_state command = {};
	int nr_cases = 0;

	while (peek(s)) {
		char next = peek(s);

		if (sees_placeholder(s) || !strchr(WORD_ENDS "#", next)) {
			nr_cases += accept(s, "\\\n") ? 0 : scan_word(s, &command);
		} else if (next == ' ' || next == '\t') {
			s->at++;
		} else if (next == '#') {
			s->at += strcspn(s->text + s->at, "\n");
		} else if (accept(s, "<(") || accept(s, ">(")) {
			scan_brackets(s);
			command.wants_word = false;
		} else if (accept(s, "<<<")) {
			command.wants_word = true;
		} else if (accept(s, "<<")) {
			scan_here_delimiter(s);
		} else if (next == '<' || next == '>') {
			s->at++;
			s->at += peek(s) && strchr("&|>", peek(s));
			command.wants_word = true;
		} else {
			s->at++;
			command = (struct command_state){};
			if (next == '\n')
				scan_here_documents(s);
			else if (next == '(')
				scan_brackets(s);
			if (next == ')' && in_brackets && nr_cases <= 0)
				return;
		}
	}
	if (in_brackets)
		refuse(s, UNBALANCED);
}

/* A word that is repeated takes along the placeholders of the commands within it. */
static void widen_words(struct placeholders *all)
{
	struct placeholder *end = all->list + all->count;

	for (struct placeholder *p = all->list; p < end; p++) {
		if (!p->word_end || p->joined) {
			p->word_start = p->start;
			p->word_end = p->end;
		}
	}
	for (struct placeholder *p = all->list; p < end; p++) {
		for (const struct placeholder *outer = all->list; outer < end; outer++) {
			if (outer->word_start <= p->word_start && p->word_end <= outer->word_end) {
				p->word_start = outer->word_start;
				p->word_end = outer->word_end;
			}
		}
	}
}

void script_scan(const char *text, const struct placeholder_syntax *syntax, struct script *out)
{
	struct scanner s = { .text = must(strdup(text)), .syntax = syntax, .out = out };

	*out = (struct script){};
	scan_script(&s);
	scan_here_documents(&s);
	if (out->placeholders.count)
		widen_words(&out->placeholders);
	free(s.text);
}
