// SPDX-License-Identifier: MIT
/*
 * The memory of a large buffer that has arrived, such as an array's. Fresh pages cost several times
 * the copy that fills them, so a few freed blocks are kept for the next message.
 */
#include "module.h"

#include <sys/mman.h>

#define GRAIN (64UL << 10)
#define MAX_SPARES 4
#define MAX_SPARE_BYTES (256UL << 20)
/* The kernel may take back the pages of a spare this large. malloc() keeps smaller ones too. */
#define MIN_RECLAIMABLE (32UL << 20)

struct mapping {
	void *address;
	size_t length;
};

struct block {
	PyObject ob_base;
	void *data;
	size_t size;
	struct mapping mapping;
	Py_buffer borrowed; /* in place of @mapping */
};

static PyTypeObject *block_type;
/* Under the GIL; the oldest first. */
static struct mapping spares[MAX_SPARES];
static size_t nr_spares, spare_bytes;

static struct mapping remove_spare(size_t index)
{
	struct mapping spare = spares[index];

	memmove(spares + index, spares + index + 1, (--nr_spares - index) * sizeof(*spares));
	spare_bytes -= spare.length;
	return spare;
}

static struct mapping get_mapping(size_t size)
{
	size_t length = (size / GRAIN + 1) * GRAIN;
	void *address;

	for (size_t i = nr_spares; i--;)
		if (spares[i].length >= length && spares[i].length <= length + length / 4)
			return remove_spare(i);
	address = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (address == MAP_FAILED)
		return (struct mapping){};
	madvise(address, length, MADV_HUGEPAGE);
	return (struct mapping){ address, length };
}

static void unmap(struct mapping mapping)
{
	munmap(mapping.address, mapping.length);
}

static void put_mapping(struct mapping mapping)
{
	if (mapping.length > MAX_SPARE_BYTES) {
		unmap(mapping);
		return;
	}
	while (nr_spares == MAX_SPARES || spare_bytes + mapping.length > MAX_SPARE_BYTES)
		unmap(remove_spare(0));
	if (mapping.length >= MIN_RECLAIMABLE)
		madvise(mapping.address, mapping.length, MADV_FREE);
	spares[nr_spares++] = mapping;
	spare_bytes += mapping.length;
}

static PyObject *as_writable(PyObject *module, PyObject *source)
{
	struct block *block = (struct block *)PyType_GenericAlloc(block_type, 0);

	if (!block)
		return NULL;
	if (PyObject_GetBuffer(source, &block->borrowed, PyBUF_SIMPLE)) {
		Py_DECREF(block);
		return NULL;
	}
	block->data = block->borrowed.buf;
	block->size = block->borrowed.len;
	return (PyObject *)block;
}

static PyObject *copy_block(PyObject *module, PyObject *source)
{
	struct block *block = (struct block *)as_writable(module, source);
	PyThreadState *thread;

	if (!block)
		return NULL;
	block->mapping = get_mapping(block->size);
	if (!block->mapping.address) {
		Py_DECREF(block);
		return PyErr_NoMemory();
	}
	thread = PyEval_SaveThread();
	block->data = memcpy(block->mapping.address, block->data, block->size);
	PyEval_RestoreThread(thread);
	PyBuffer_Release(&block->borrowed);
	return (PyObject *)block;
}

static int block_get_buffer(struct block *self, Py_buffer *view, int flags)
{
	return PyBuffer_FillInfo(view, (PyObject *)self, self->data, self->size, false, flags);
}

static void block_dealloc(struct block *self)
{
	if (self->mapping.address)
		put_mapping(self->mapping);
	PyBuffer_Release(&self->borrowed);
	free_object(self);
}

int add_block(PyObject *module)
{
	static PyMethodDef functions[] = {
		METHOD("copy_block", copy_block, METH_O, "A writable copy of a large buffer."),
		METHOD("as_writable", as_writable, METH_O,
		       "The same memory, marked as writable so that its copy will be."),
		{},
	};
	static PyType_Slot slots[] = {
		{ Py_tp_dealloc, block_dealloc },
		{ Py_bf_getbuffer, block_get_buffer },
		{},
	};
	static PyType_Spec spec = { "sluice._sluice.Block", sizeof(struct block), 0,
				    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots };

	block_type = add_type(module, &spec);
	return block_type ? PyModule_AddFunctions(module, functions) : -1;
}
