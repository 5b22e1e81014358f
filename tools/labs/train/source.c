// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/command.h"
#include "source.h"

#define SNIFF_BYTES 512
#define COPY_BYTES 65536

/* What a file's first bytes say: its encoding, or why it cannot be read. */
static const struct signature {
	const char *bytes, *encoding, *refusal;
} signatures[] = {
	{ "\xef\xbb\xbf", NULL, NULL },
	{ "\xff\xfe", "UTF-16LE", NULL },
	{ "\xfe\xff", "UTF-16BE", NULL },
	{ "\x1f\x8b", NULL, "is compressed: pipe it through zcat, and give - as the file" },
	{ "BZh9", NULL, "is compressed: pipe it through bzcat, and give - as the file" },
	{ "\3757zXZ", NULL, "is compressed: pipe it through xzcat, and give - as the file" },
	{ "\x28\xb5\x2f\xfd", NULL,
	  "is compressed: pipe it through zstdcat, and give - as the file" },
	{ "PK\3\4", NULL, "is a workbook or a zip archive: save the table as CSV" },
};

bool fault_set(struct fault *fault, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault->text, sizeof(fault->text), format, arguments);
	va_end(arguments);
	return false;
}

bool fault_errno(struct fault *fault)
{
	return fault_set(fault, "%s", strerror(errno));
}

static const struct signature *sniff(const char *head, size_t size)
{
	static const struct signature plain = { "", NULL, NULL };
	static const struct signature binary = { "", NULL, "is not text: it has NUL bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		size_t length = strlen(signatures[i].bytes);

		if (size >= length && !memcmp(head, signatures[i].bytes, length))
			return &signatures[i];
	}
	return memchr(head, 0, MIN(size, SNIFF_BYTES)) ? &binary : &plain;
}

static bool copy_text(GIOChannel *from, FILE *to, struct fault *fault)
{
	g_autoptr(GError) error = NULL;
	char bytes[COPY_BYTES];
	GIOStatus status;
	size_t size;

	for (bool first = true; !ferror(to); first = false) {
		status = g_io_channel_read_chars(from, bytes, sizeof(bytes), &size, &error);
		if (status == G_IO_STATUS_EOF)
			break;
		if (status != G_IO_STATUS_NORMAL)
			return fault_set(fault, "cannot be read: %s",
					 error ? error->message : strerror(EAGAIN));
		/* /dev/zero must not fill the disk first. */
		if (first && sniff(bytes, size)->refusal)
			return fault_set(fault, "%s", sniff(bytes, size)->refusal);
		fwrite(bytes, 1, size, to);
	}
	return !(ferror(to) || fflush(to)) ||
	       fault_set(fault, "cannot be copied to %s: %s", g_get_tmp_dir(), strerror(errno));
}

int source_spool(int from, const char *encoding, struct fault *fault)
{
	g_autoptr(GIOChannel) in = g_io_channel_unix_new(from);
	g_autoptr(GError) error = NULL;
	g_autofree char *path = NULL;
	int fd = -1;
	FILE *out;

	g_io_channel_set_close_on_unref(in, true);
	g_io_channel_set_buffer_size(in, COPY_BYTES);
	if (g_io_channel_set_encoding(in, encoding, &error) == G_IO_STATUS_NORMAL)
		fd = g_file_open_tmp("sluice-train-XXXXXX", &path, &error);
	if (fd < 0) {
		fault_set(fault, "%s", error->message);
		return -1;
	}
	unlink(path);
	g_io_channel_set_buffered(in, encoding != NULL);
	out = fdopen(fd, "w");
	fd = (out ? copy_text(in, out, fault) : fault_errno(fault)) ? dup(fd) : -1;
	if (out)
		fclose(out);
	return fd;
}

static bool examine(struct source *source, struct fault *fault)
{
	const struct signature *signature;
	char head[SNIFF_BYTES];
	struct stat status;
	ssize_t size;

	if (fstat(source->fd, &status))
		return fault_errno(fault);
	size = pread(source->fd, head, sizeof(head), 0);
	if (size < 0)
		return fault_errno(fault);
	signature = sniff(head, size);
	if (signature->refusal)
		return fault_set(fault, "%s", signature->refusal);
	source->start = strlen(signature->bytes);
	source->size = status.st_size;
	if (source->size <= source->start)
		return fault_set(fault, "is empty");
	if (!signature->encoding)
		return true;
	/* Lines cannot be found from the middle of UTF-16, so a copy in UTF-8 takes its place. */
	lseek(source->fd, 0, SEEK_SET);
	source->fd = source_spool(source->fd, signature->encoding, fault);
	return source->fd >= 0 && examine(source, fault);
}

bool source_adopt(struct source *source, int fd, struct fault *fault)
{
	source->fd = fd;
	if (examine(source, fault))
		return true;
	source_close(source);
	return false;
}

bool source_open(struct source *source, const char *path, struct fault *fault)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? fault_errno(fault) : source_adopt(source, fd, fault);
}

void source_close(struct source *source)
{
	close(source->fd);
	source->fd = -1;
}

uint64_t source_line_start(const struct source *source, uint64_t offset)
{
	char bytes[4096];
	ssize_t size;

	if (offset <= source->start)
		return source->start;
	/* An error here comes again, and is reported, when the lines are read. */
	for (offset--; (size = pread(source->fd, bytes, sizeof(bytes), offset)) > 1;
	     offset += size - 1)
		for (ssize_t i = 0; i < size - 1; i++)
			if (bytes[i] == '\n' || (bytes[i] == '\r' && bytes[i + 1] != '\n'))
				return MIN(offset + i + 1, source->size);
	return source->size;
}

bool source_read(const struct source *source, struct block *block, uint64_t end, size_t wanted,
		 struct fault *fault)
{
	size_t size;

	if (end - block->offset > wanted)
		end = MIN(end, source_line_start(source, block->offset + wanted));
	size = end - block->offset;
	if (size > wanted + MAX_LINE_BYTES)
		return fault_set(fault, "has a line of over %u MiB", MAX_LINE_BYTES >> 20);
	if (size + 1 + TEXT_PADDING > block->room) {
		block->room = size + size / 8 + 1 + TEXT_PADDING;
		block->text = g_realloc(block->text, block->room);
	}
	for (block->size = 0; block->size < size;) {
		ssize_t got = pread(source->fd, block->text + block->size, size - block->size,
				    block->offset + block->size);

		if (got <= 0)
			return got ? fault_errno(fault) :
				     fault_set(fault, "shrank while being read");
		block->size += got;
	}
	if (size && !is_line_end(block->text[size - 1]))
		block->text[block->size++] = '\n';
	memset(block->text + block->size, 0, TEXT_PADDING);
	block->offset = end;
	return true;
}
