// SPDX-License-Identifier: MIT
#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source.h"

#define COPY_BYTES 65536
#define UTF8_MARK "\xef\xbb\xbf"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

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

static bool is_utf16(const char *head, size_t size)
{
	return size >= 2 && (!memcmp(head, "\xff\xfe", 2) || !memcmp(head, "\xfe\xff", 2));
}

static bool check_text(const char *head, size_t size, struct fault *fault)
{
	return is_utf16(head, size) || !memchr(head, 0, MIN(size, 512)) ||
	       fault_set(fault, "is not text; if it is a workbook, save the table as CSV");
}

typedef ssize_t read_fn(void *from, char *bytes, struct fault *fault);

static ssize_t read_archive(void *archive, char *bytes, struct fault *fault)
{
	ssize_t size = archive_read_data(archive, bytes, COPY_BYTES);

	if (size < 0)
		fault_set(fault, "cannot be read: %s", archive_error_string(archive) ?: "damaged");
	return size;
}

struct utf16_file {
	int fd;
	off_t offset;
	iconv_t converter;
};

/* GLib's channels would do this too, but abort on a file that ends inside a character. */
static ssize_t read_utf16(void *from, char *bytes, struct fault *fault)
{
	struct utf16_file *file = from;
	char units[COPY_BYTES / 2], *in = units, *out = bytes;
	ssize_t size = pread(file->fd, units, sizeof(units), file->offset);
	size_t left = size, room = COPY_BYTES;

	if (size < 0) {
		fault_errno(fault);
		return -1;
	}
	iconv(file->converter, &in, &left, &out, &room);
	file->offset += in - units;
	if (left && out == bytes) {
		fault_set(fault, "has a broken UTF-16 character at byte %jd",
			  (intmax_t)file->offset);
		return -1;
	}
	return out - bytes;
}

/* Workers need to seek, so a nameless file with all that @read gives takes the source's place. */
static bool replace_by_copy(struct source *source, read_fn *read, void *from, struct fault *fault)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "sluice-XXXXXX", NULL);
	int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	g_autoptr(FILE) copy = fd < 0 || unlink(path) ? NULL : fdopen(fd, "w");
	char bytes[COPY_BYTES];
	ssize_t size;

	while (copy && !ferror(copy) && (size = read(from, bytes, fault))) {
		/* /dev/zero must not fill the disk first. */
		if (size < 0 || (!ftello(copy) && !check_text(bytes, size, fault)))
			return false;
		fwrite(bytes, 1, size, copy);
	}
	if (!copy || ferror(copy) || fflush(copy) || dup2(fd, source->fd) < 0)
		return fault_set(fault, "cannot be copied to %s: %s", g_get_tmp_dir(),
				 strerror(errno));
	source->copied = true;
	return true;
}

/* Leaves a plain file where it is. */
static bool unpack(struct source *source, struct fault *fault)
{
	bool seekable = !lseek(source->fd, 0, SEEK_CUR);
	struct archive *archive = archive_read_new();
	struct archive_entry *entry;
	struct stat status;
	int result;
	bool ok;

	seekable &= !fstat(source->fd, &status) && S_ISREG(status.st_mode);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	result = archive_read_open_fd(archive, source->fd, COPY_BYTES) ?:
			 archive_read_next_header(archive, &entry);
	if (result == ARCHIVE_EOF)
		ok = fault_set(fault, "is empty");
	else if (result)
		ok = fault_set(fault, "cannot be read: %s",
			       archive_error_string(archive) ?: "damaged");
	else
		ok = (seekable && archive_filter_count(archive) == 1) ||
		     replace_by_copy(source, read_archive, archive, fault);
	archive_read_free(archive);
	return ok;
}

static bool convert_utf16(struct source *source, struct fault *fault)
{
	struct utf16_file file = { .fd = source->fd, .converter = iconv_open("UTF-8", "UTF-16") };
	bool ok;

	if (file.converter == (iconv_t)-1)
		return fault_set(fault, "cannot be converted from UTF-16: %s", strerror(errno));
	ok = replace_by_copy(source, read_utf16, &file, fault);
	iconv_close(file.converter);
	return ok;
}

static bool find_text(struct source *source, struct fault *fault)
{
	char head[512] = {};
	ssize_t size = pread(source->fd, head, sizeof(head), 0);

	if (size < 0)
		return fault_errno(fault);
	if (is_utf16(head, size))
		return convert_utf16(source, fault) && find_text(source, fault);
	source->start = g_str_has_prefix(head, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
	source->size = lseek(source->fd, 0, SEEK_END);
	if (source->size <= source->start)
		return fault_set(fault, "is empty");
	return check_text(head, size, fault);
}

bool source_adopt(struct source *source, int fd, struct fault *fault)
{
	*source = (struct source){ .fd = fd };
	if (unpack(source, fault) && find_text(source, fault))
		return true;
	source_close(source);
	return false;
}

bool source_open(struct source *source, const char *path, struct fault *fault)
{
	int fd;

	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		return fault_set(fault, "%s", strerror(EISDIR));
	fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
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
