// SPDX-License-Identifier: MIT
/* A command and all that it inherits, as the bytes that the module carries to a worker. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client.h"

static size_t strings_size(char *const *strings)
{
	size_t size = 0;

	while (strings && *strings)
		size += strlen(*strings++) + 1;
	return size;
}

static char *put_strings(char *to, char *const *strings)
{
	while (strings && *strings)
		to = stpcpy(to, *strings++) + 1;
	return to;
}

static int allocate(struct bytes *bytes, size_t size)
{
	if (size > SLUICE_MAX_COMMAND)
		return -E2BIG;
	*bytes = (struct bytes){ malloc(size), size };
	return bytes->data ? 0 : -ENOMEM;
}

int command_pack_text(char *const *argv, struct bytes *text)
{
	size_t size = strings_size(argv);
	int err = size ? allocate(text, size) : -EINVAL;

	if (!err)
		put_strings(text->data, argv);
	return err;
}

/* umask() reads it only by changing it, which another thread could see. */
static int read_umask(uint32_t *mask)
{
	char line[256];
	FILE *status;
	int err = -ENOENT;

	if (__libc_single_threaded) {
		*mask = umask(0);
		umask(*mask);
		return 0;
	}
	status = fopen("/proc/thread-self/status", "re");
	if (!status)
		return -errno;
	while (err && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "Umask:", strlen("Umask:"))) {
			*mask = strtoul(line + strlen("Umask:"), NULL, 8);
			err = 0;
		}
	}
	fclose(status);
	return err;
}

static int fill_header(struct context_header *header, const struct lender *lender)
{
	struct rlimit limit;

	/* With its padding, so that the module finds equal contexts equal. */
	memset(header, 0, sizeof(*header));
	header->version = CONTEXT_VERSION;
	header->nice = getpriority(PRIO_PROCESS, 0);
	if (lender)
		header->lender = *lender;
	for (int i = 0; i < RLIM_NLIMITS; i++) {
		if (getrlimit(i, &limit))
			return -errno;
		header->limits[i] = limit.rlim_cur;
	}
	if (sched_getaffinity(0, sizeof(header->cpus), header->cpus))
		return -errno;
	return read_umask(&header->umask);
}

int command_pack_context(const char *spool, const struct lender *lender, struct bytes *context)
{
	char *const folders[] = { getcwd(NULL, 0), (char *)spool, NULL };
	struct context_header header;
	int err;

	if (!folders[0])
		return errno == ENOENT ? -ESTALE : -errno;
	err = fill_header(&header, lender);
	if (!err)
		err = allocate(context,
			       sizeof(header) + strings_size(folders) + strings_size(environ));
	if (!err)
		put_strings(put_strings(mempcpy(context->data, &header, sizeof(header)), folders),
			    environ);
	free(folders[0]);
	return err;
}

/* 0 unless the last of them is terminated. */
static size_t count_strings(struct bytes bytes)
{
	size_t count = 0;

	if (!bytes.size || bytes.data[bytes.size - 1])
		return 0;
	for (size_t at = 0; at < bytes.size; at += strlen(bytes.data + at) + 1)
		count++;
	return count;
}

static void point_at_strings(char **pointers, char *strings, size_t count)
{
	for (size_t i = 0; i < count; i++, strings += strlen(strings) + 1)
		pointers[i] = strings;
}

int command_unpack(struct bytes text, struct bytes context, struct unpacked *command)
{
	size_t words = count_strings(text), settings;
	char **rest;

	if (context.size < sizeof(command->header))
		return -EPROTO;
	memcpy(&command->header, context.data, sizeof(command->header));
	context.data += sizeof(command->header);
	context.size -= sizeof(command->header);
	settings = count_strings(context);
	if (command->header.version != CONTEXT_VERSION || !words || settings < 2 ||
	    command->header.lender.size > sizeof(command->header.lender.address))
		return -EPROTO;

	command->argv = calloc(words + 1 + settings + 1, sizeof(char *));
	if (!command->argv)
		return -ENOMEM;
	rest = command->argv + words + 1;
	point_at_strings(command->argv, text.data, words);
	point_at_strings(rest, context.data, settings);
	command->folder = rest[0];
	command->spool = rest[1];
	command->envp = rest + 2;
	return 0;
}

/* The words as one would type them, cut short between two characters if they are many. */
void command_label(char *const *argv, char label[SLUICE_LABEL_SIZE])
{
	size_t length = 0;

	for (char *const *word = argv; *word && length < SLUICE_LABEL_SIZE; word++) {
		bool plain = **word && !strpbrk(*word, " \t\n\"'\\$`|&;<>()*?[#~");
		const char *quote = plain ? "" : strchr(*word, '\'') ? "\"" : "'";

		length += snprintf(label + length, SLUICE_LABEL_SIZE - length, "%s%s%s%s",
				   word == argv ? "" : " ", quote, *word, quote);
	}
	if (length < SLUICE_LABEL_SIZE)
		return;
	length = SLUICE_LABEL_SIZE - sizeof("...");
	while (length && (label[length] & 0xc0) == 0x80)
		length--;
	memcpy(label + length, "...", sizeof("..."));
}
