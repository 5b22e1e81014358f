// SPDX-License-Identifier: MIT
#include "symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_OPEN_FILES 128
#define MAX_VARIABLES 4096

struct symbols {
	GHashTable *processes; /* pid to an array of its executable mappings, the newest last */
	GHashTable *objects;
	GQueue open_objects; /* the oldest first */
};

struct object_file {
	int fd;
	Dwfl *dwfl;
	Dwfl_Module *module;   /* NULL if it is no ELF file */
	GHashTable *variables; /* names by address: libdw searches the whole symbol table */
};

static guint hash_object(gconstpointer data)
{
	const struct object *object = data;

	return g_direct_hash(object->path) * 31 + object->inode;
}

static gboolean same_object(gconstpointer a, gconstpointer b)
{
	const struct object *left = a, *right = b;

	return left->path == right->path && left->inode == right->inode;
}

static void close_file(gpointer data)
{
	struct object_file *file = g_steal_pointer(&((struct object *)data)->file);

	dwfl_end(file->dwfl);
	if (file->fd >= 0)
		close(file->fd);
	g_hash_table_unref(file->variables);
	g_free(file);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	symbols->objects = g_hash_table_new_full(hash_object, same_object, g_free, NULL);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_queue_clear_full(&symbols->open_objects, close_file);
	g_hash_table_unref(symbols->processes);
	g_hash_table_unref(symbols->objects);
	g_free(symbols);
}

struct object *symbols_object(struct symbols *symbols, const char *path, uint64_t inode)
{
	struct object key = { .path = g_intern_string(path), .inode = inode };
	struct object *object = g_hash_table_lookup(symbols->objects, &key);

	if (!object) {
		object = g_memdup2(&key, sizeof(key));
		g_hash_table_add(symbols->objects, object);
	}
	return object;
}

static GArray *known_mappings(struct symbols *symbols, uint32_t pid)
{
	return g_hash_table_lookup(symbols->processes, GUINT_TO_POINTER(pid));
}

void symbols_exec(struct symbols *symbols, uint32_t pid)
{
	g_hash_table_insert(symbols->processes, GUINT_TO_POINTER(pid),
			    g_array_new(false, false, sizeof(struct mapping)));
}

void symbols_exit(struct symbols *symbols, uint32_t pid)
{
	g_hash_table_remove(symbols->processes, GUINT_TO_POINTER(pid));
}

void symbols_forget_processes(struct symbols *symbols)
{
	g_hash_table_remove_all(symbols->processes);
}

void symbols_map(struct symbols *symbols, uint32_t pid, struct mapping mapping)
{
	GArray *mappings = known_mappings(symbols, pid);

	if (!mappings)
		return;
	for (guint i = mappings->len; i--;) {
		const struct mapping *old = &g_array_index(mappings, struct mapping, i);

		if (old->start >= mapping.start && old->end <= mapping.end)
			g_array_remove_index(mappings, i);
	}
	g_array_append_val(mappings, mapping);
}

void symbols_fork(struct symbols *symbols, uint32_t parent, uint32_t child)
{
	GArray *mappings = known_mappings(symbols, parent);

	if (mappings)
		g_hash_table_insert(symbols->processes, GUINT_TO_POINTER(child),
				    g_array_copy(mappings));
	else
		symbols_exit(symbols, child);
}

static void read_proc_maps(struct symbols *symbols, uint32_t pid)
{
	g_autofree char *name = g_strdup_printf("/proc/%u/maps", pid);
	g_autofree char *line = NULL;
	FILE *maps = fopen(name, "re");
	size_t size = 0;

	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0) {
		struct mapping mapping;
		char permissions[5];
		uint64_t inode;
		int path = 0;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &mapping.start, &mapping.end, permissions, &mapping.offset, &inode,
			   &path) != 5 ||
		    !path || !strchr(permissions, 'x'))
			continue;
		mapping.object = symbols_object(symbols, g_strchomp(line + path), inode);
		if (!known_mappings(symbols, pid))
			symbols_exec(symbols, pid);
		symbols_map(symbols, pid, mapping);
	}
	fclose(maps);
}

static GArray *find_mappings(struct symbols *symbols, uint32_t pid)
{
	GArray *mappings = known_mappings(symbols, pid);

	if (mappings)
		return mappings;
	read_proc_maps(symbols, pid);
	return known_mappings(symbols, pid);
}

void symbols_expect(struct symbols *symbols, uint32_t pid)
{
	find_mappings(symbols, pid);
}

struct place symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	GArray *mappings = find_mappings(symbols, pid);

	for (guint i = mappings ? mappings->len : 0; i--;) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (address >= mapping->start && address < mapping->end) {
			mapping->object->pid = pid;
			return (struct place){ mapping->object,
					       address - mapping->start + mapping->offset };
		}
	}
	return (struct place){};
}

/* Some other file may have taken the object's name. Takes @path. */
static int open_if_same(const struct object *object, char *path)
{
	struct stat status;
	int fd = -1;

	if (!stat(path, &status) && S_ISREG(status.st_mode) && status.st_ino == object->inode)
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	g_free(path);
	return fd;
}

/* The process may be in a container, or gone, and its file may have been deleted by an upgrade. */
static int open_object(struct symbols *symbols, const struct object *object)
{
	GArray *mappings = known_mappings(symbols, object->pid);
	int fd = open_if_same(object,
			      g_strdup_printf("/proc/%u/root%s", object->pid, object->path));

	if (fd < 0)
		fd = open_if_same(object, g_strdup(object->path));
	for (guint i = 0; fd < 0 && mappings && i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->object == object)
			fd = open_if_same(
				object, g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
							object->pid, mapping->start, mapping->end));
	}
	return fd;
}

static Dwfl_Module *report_file(const struct object *object, Dwfl *dwfl, uint64_t bias)
{
	int fd = fcntl(object->file->fd, F_DUPFD_CLOEXEC, 0);
	Dwfl_Module *module =
		fd < 0 ? NULL : dwfl_report_elf(dwfl, object->path, object->path, fd, bias, true);

	if (fd >= 0 && !module)
		close(fd);
	return module;
}

static Dwfl_Module *find_module(struct symbols *symbols, struct object *object)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	struct object_file *file = object->file;

	if (file || !object->inode)
		return file ? file->module : NULL;
	if (symbols->open_objects.length == MAX_OPEN_FILES)
		close_file(g_queue_pop_head(&symbols->open_objects));
	g_queue_push_tail(&symbols->open_objects, object);
	file = object->file = g_new0(struct object_file, 1);
	file->variables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	file->fd = open_object(symbols, object);
	file->dwfl = dwfl_begin(&callbacks);
	if (file->dwfl) {
		file->module = report_file(object, file->dwfl, 0);
		dwfl_report_end(file->dwfl, NULL, NULL);
	}
	return file->module;
}

/* Sets the @address that the file itself gives to @place. */
static Dwfl_Module *find_address(struct symbols *symbols, struct place place, Dwarf_Addr *address)
{
	Dwfl_Module *module = place.object ? find_module(symbols, place.object) : NULL;
	uint64_t page = sysconf(_SC_PAGESIZE);
	Dwarf_Addr bias;
	Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    place.offset >= (segment.p_offset & -page) &&
		    place.offset < segment.p_offset + segment.p_filesz) {
			*address = place.offset - segment.p_offset + segment.p_vaddr + bias;
			return module;
		}
	}
	return NULL;
}

void symbols_report(struct symbols *symbols, struct place place, uint64_t address, Dwfl *dwfl)
{
	Dwarf_Addr own;

	if (find_address(symbols, place, &own))
		report_file(place.object, dwfl, address - own);
}

/* libdw finds a unit through .debug_aranges, which clang does not write. */
static Dwarf_Line *find_line(Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);

	if (!unit || dwarf_haspc(unit, address - bias) != 1) {
		unit = dwfl_module_nextcu(module, NULL, &bias);
		while (unit && dwarf_haspc(unit, address - bias) != 1)
			unit = dwfl_module_nextcu(module, unit, &bias);
	}
	return unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
}

static bool has_own_lines(Dwfl_Module *module)
{
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	while (!elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &header) &&
		    !g_strcmp0(elf_strptr(elf, names, header.sh_name), ".debug_line"))
			return true;
	return false;
}

/* Without the prefix of glibc's own aliases, the symbol's version, or the types of its parameters. */
static const char *readable_name(const char *symbol)
{
	const char *name = g_str_has_prefix(symbol, "__GI_") ? symbol + strlen("__GI_") : symbol;
	g_autofree char *bare = g_strndup(name, strcspn(name, "@"));
	g_autofree char *demangled = cplus_demangle(bare, DMGL_AUTO);

	return g_intern_string(demangled ?: bare);
}

struct symbol symbols_resolve(struct symbols *symbols, struct place place, enum lines lines)
{
	struct symbol symbol = { .address = place.offset };
	Dwfl_Module *module = find_address(symbols, place, &symbol.address);
	const char *name;
	Dwarf_Line *line;
	GElf_Off offset;
	GElf_Sym entry;

	if (!module)
		return symbol;
	/* In a stripped file, the nearest symbol may be some other function's. */
	name = dwfl_module_addrinfo(module, symbol.address, &offset, &entry, NULL, NULL, NULL);
	if (name && (offset < entry.st_size || GELF_ST_TYPE(entry.st_info) == STT_FUNC))
		symbol.function = readable_name(name);
	line = lines == ALL_LINES || has_own_lines(module) ? find_line(module, symbol.address) :
							     NULL;
	if (line && !dwarf_lineno(line, &symbol.line))
		symbol.source = g_intern_string(dwarf_linesrc(line, NULL, NULL));
	return symbol;
}

static const char *name_variable(struct object_file *file, Dwarf_Addr address)
{
	char *text = g_hash_table_lookup(file->variables, GSIZE_TO_POINTER(address));
	const char *name;
	GElf_Off offset;
	GElf_Sym entry;

	if (text)
		return text;
	name = dwfl_module_addrinfo(file->module, address, &offset, &entry, NULL, NULL, NULL);
	if (!name || offset >= entry.st_size)
		text = g_strdup("");
	else if (offset)
		text = g_strdup_printf("%s+%" PRIu64, readable_name(name), offset);
	else
		text = g_strdup(readable_name(name));
	if (g_hash_table_size(file->variables) == MAX_VARIABLES)
		g_hash_table_remove_all(file->variables);
	g_hash_table_insert(file->variables, GSIZE_TO_POINTER(address), text);
	return text;
}

/* Data is not among the mappings, but lies at a fixed distance from the code of its file. */
const char *symbols_variable(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	GArray *mappings = find_mappings(symbols, pid);
	const struct mapping *below = NULL;
	Dwarf_Addr own, end;
	Dwfl_Module *module;

	for (guint i = 0; mappings && i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start <= address && (!below || mapping->start > below->start))
			below = mapping;
	}
	module = below ? find_address(symbols, (struct place){ below->object, below->offset },
				      &own) :
			 NULL;
	if (!module)
		return "";
	own += address - below->start;
	dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
	return own < end ? name_variable(below->object->file, own) : "";
}
