// SPDX-License-Identifier: MIT
#include "symbols.h"

#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

struct symbols {
	GHashTable *processes; /* pid to an array of its executable mappings, the newest last */
	GHashTable *files;     /* path to struct file */
};

struct file {
	Dwfl *dwfl;
	Dwfl_Module *module; /* NULL if it is no ELF file */
};

static void free_file(gpointer data)
{
	struct file *file = data;

	dwfl_end(file->dwfl);
	g_free(file);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new(struct symbols, 1);

	symbols->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	symbols->files = g_hash_table_new_full(NULL, NULL, NULL, free_file);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	g_hash_table_unref(symbols->processes);
	g_hash_table_unref(symbols->files);
	g_free(symbols);
}

static void read_proc_maps(GArray *mappings, uint32_t pid)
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
		int path = 0;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n",
			   &mapping.start, &mapping.end, permissions, &mapping.offset,
			   &path) != 4 ||
		    !path || !strchr(permissions, 'x'))
			continue;
		mapping.path = g_intern_string(g_strchomp(line + path));
		g_array_append_val(mappings, mapping);
	}
	fclose(maps);
}

static GArray *set_mappings(struct symbols *symbols, uint32_t pid, GArray *mappings)
{
	g_hash_table_insert(symbols->processes, GUINT_TO_POINTER(pid), mappings);
	return mappings;
}

/* A process that is older than the trace has mappings that no record told of. */
static GArray *find_mappings(struct symbols *symbols, uint32_t pid)
{
	GArray *mappings = g_hash_table_lookup(symbols->processes, GUINT_TO_POINTER(pid));

	if (mappings)
		return mappings;
	mappings = g_array_new(false, false, sizeof(struct mapping));
	read_proc_maps(mappings, pid);
	return set_mappings(symbols, pid, mappings);
}

void symbols_map(struct symbols *symbols, uint32_t pid, struct mapping mapping)
{
	g_array_append_val(find_mappings(symbols, pid), mapping);
}

void symbols_fork(struct symbols *symbols, uint32_t parent, uint32_t child)
{
	set_mappings(symbols, child, g_array_copy(find_mappings(symbols, parent)));
}

void symbols_exec(struct symbols *symbols, uint32_t pid)
{
	set_mappings(symbols, pid, g_array_new(false, false, sizeof(struct mapping)));
}

struct place symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	GArray *mappings = find_mappings(symbols, pid);

	for (guint i = mappings->len; i--;) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (address >= mapping->start && address < mapping->end)
			return (struct place){ mapping->path,
					       address - mapping->start + mapping->offset };
	}
	return (struct place){};
}

static Dwfl_Module *find_module(struct symbols *symbols, const char *path)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	struct file *file = g_hash_table_lookup(symbols->files, path);

	if (file)
		return file->module;
	file = g_new0(struct file, 1);
	g_hash_table_insert(symbols->files, (gpointer)path, file);
	file->dwfl = dwfl_begin(&callbacks);
	if (file->dwfl && *path == '/' && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		file->module = dwfl_report_elf(file->dwfl, path, path, -1, 0, true);
		dwfl_report_end(file->dwfl, NULL, NULL);
	}
	return file->module;
}

static bool offset_to_address(Dwfl_Module *module, uint64_t offset, Dwarf_Addr *address)
{
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr + bias;
			return true;
		}
	}
	return false;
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

struct symbol symbols_resolve(struct symbols *symbols, struct place place)
{
	Dwfl_Module *module = place.path ? find_module(symbols, place.path) : NULL;
	struct symbol symbol = {};
	Dwarf_Addr address;
	const char *name;
	Dwarf_Line *line;
	GElf_Off offset;
	GElf_Sym entry;

	if (!module || !offset_to_address(module, place.offset, &address))
		return symbol;
	/* In a stripped file, the nearest symbol may be some other function's. */
	name = dwfl_module_addrinfo(module, address, &offset, &entry, NULL, NULL, NULL);
	if (name && (offset < entry.st_size || GELF_ST_TYPE(entry.st_info) == STT_FUNC))
		symbol.function = g_intern_string(name);
	line = find_line(module, address);
	if (line && !dwarf_lineno(line, &symbol.line))
		symbol.source = g_intern_string(dwarf_linesrc(line, NULL, NULL));
	return symbol;
}
