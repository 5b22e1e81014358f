// SPDX-License-Identifier: MIT
#include "codec.h"

#define MAX_DEPTH 16
#define MAX_MUTABLE 64

/* Each is followed by what its comment says. A length or a count has 16 bits. */
enum tag {
	TAG_NONE = 0x80, /* no text begins with these, so a message that is no object is refused */
	TAG_FALSE,
	TAG_TRUE,
	TAG_INT16,
	TAG_INT64,
	TAG_FLOAT,
	TAG_STR,    /* length, UTF-8 */
	TAG_BYTES,  /* length, bytes */
	TAG_GLOBAL, /* length, a key for _pickling.find_global() */
	TAG_TUPLE,  /* count, items */
	TAG_LIST,
	TAG_DICT,    /* count, keys and values by turns */
	TAG_RECORD,  /* a class, and a tuple or a dict for _pickling.make_record() */
	TAG_PICKLED, /* what _pickling.dumps() gave; only at the start of a message */
};

/* From sluice._pickling, which is imported when it is first needed. */
static struct {
	PyObject *dumps, *loads, *learn, *find_global, *make_record;
	PyObject *global_keys, *global_places, *record_classes, *reducers[2];
	PyObject *function_type; /* set last */
} pickling;

static int import_pickling(void)
{
	const struct {
		const char *name;
		PyObject **object;
	} names[] = {
		{ "dumps", &pickling.dumps },
		{ "loads", &pickling.loads },
		{ "learn", &pickling.learn },
		{ "make_record", &pickling.make_record },
		{ "record_classes", &pickling.record_classes },
		{ "COPYREG_REDUCERS", &pickling.reducers[0] },
		{ "EXTRA_REDUCERS", &pickling.reducers[1] },
		{ "find_global", &pickling.find_global },
		{ "global_keys", &pickling.global_keys },
		{ "global_places", &pickling.global_places },
		{ "FunctionType", &pickling.function_type },
	};

	for (size_t i = 0; !pickling.function_type && i < ARRAY_SIZE(names); i++) {
		PyObject *object = import_name("sluice._pickling", names[i].name);

		if (!object)
			return -1;
		*names[i].object = object;
	}
	return 0;
}

/* Writing runs no Python code, so nothing changes under it. It gives false to have it pickled. */
struct writer {
	char *next, *end;
	PyObject *unknown; /* what _pickling.learn() has yet to see */
	unsigned int nr_mutable;
	PyObject *mutable[MAX_MUTABLE]; /* the lists, dicts and records so far */
};

static bool write_object(struct writer *writer, PyObject *object, int depth);

static inline bool write_tagged(struct writer *writer, enum tag tag, const void *data, size_t size)
{
	if ((size_t)(writer->end - writer->next) <= size)
		return false;
	*writer->next = tag;
	writer->next = mempcpy(writer->next + 1, data, size);
	return true;
}

static bool write_count(struct writer *writer, enum tag tag, Py_ssize_t count)
{
	return count < writer->end - writer->next &&
	       write_tagged(writer, tag, &(uint16_t){ count }, sizeof(uint16_t));
}

static bool write_string(struct writer *writer, enum tag tag, const char *data, Py_ssize_t size)
{
	if (!write_count(writer, tag, size) || size > writer->end - writer->next)
		return false;
	writer->next = mempcpy(writer->next, data, size);
	return true;
}

static bool write_int(struct writer *writer, PyObject *object)
{
	int overflow;
	int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
	int16_t narrow = value;

	if (overflow)
		return false;
	return narrow == value ? write_tagged(writer, TAG_INT16, &narrow, sizeof(narrow)) :
				 write_tagged(writer, TAG_INT64, &value, sizeof(value));
}

static bool write_str(struct writer *writer, PyObject *object)
{
	Py_ssize_t size = PyUnicode_GetLength(object);
	const char *text = size < SMALL_MESSAGE ? PyUnicode_AsUTF8AndSize(object, &size) : NULL;

	if (text)
		return write_string(writer, TAG_STR, text, size);
	PyErr_Clear(); /* pickle allows lone surrogates */
	return false;
}

/* Only pickle keeps two references to one list as that. */
static bool is_first_visit(struct writer *writer, PyObject *container)
{
	for (unsigned int i = 0; i < writer->nr_mutable; i++)
		if (writer->mutable[i] == container)
			return false;
	if (writer->nr_mutable == MAX_MUTABLE)
		return false;
	writer->mutable[writer->nr_mutable++] = container;
	return true;
}

static bool write_items(struct writer *writer, PyObject *object, enum tag tag, int depth)
{
	Py_ssize_t count = Py_SIZE(object);
	bool fits = write_count(writer, tag, count);

	for (Py_ssize_t i = 0; fits && i < count; i++)
		fits = write_object(writer,
				    (tag == TAG_LIST ? PyList_GetItem : PyTuple_GetItem)(object, i),
				    depth + 1);
	return fits;
}

static bool write_dict(struct writer *writer, PyObject *object, int depth)
{
	bool fits = write_count(writer, TAG_DICT, PyDict_Size(object));
	PyObject *key, *value;

	for (Py_ssize_t position = 0; fits && PyDict_Next(object, &position, &key, &value);)
		fits = write_object(writer, key, depth + 1) &&
		       write_object(writer, value, depth + 1);
	return fits;
}

/* @place is a module's dict and a name. Returns a borrowed reference, or NULL. */
static PyObject *look_up(PyObject *place)
{
	return place ? PyDict_GetItem(PyTuple_GetItem(place, 0), PyTuple_GetItem(place, 1)) : NULL;
}

static bool write_global(struct writer *writer, PyObject *object)
{
	PyObject *key = PyDict_GetItem(pickling.global_keys, object);

	if (key && look_up(PyDict_GetItem(pickling.global_places, key)) == object)
		return write_string(writer, TAG_GLOBAL, PyBytes_AsString(key), Py_SIZE(key));
	writer->unknown = object;
	return false;
}

static bool is_unchanged(PyObject *namespaces)
{
	for (Py_ssize_t i = 0; i < Py_SIZE(namespaces); i++) {
		PyObject *pair = PyTuple_GetItem(namespaces, i);

		if (PyMapping_Size(PyTuple_GetItem(pair, 0)) !=
		    PyLong_AsSsize_t(PyTuple_GetItem(pair, 1)))
			return false;
	}
	return true;
}

static bool write_attributes(struct writer *writer, PyObject *object, int depth)
{
	/* The dict may have to be made, and a collection would run Python code. */
	int collecting = PyGC_Disable();
	PyObject *dict = PyObject_GenericGetDict(object, NULL);
	bool fits;

	if (collecting)
		PyGC_Enable();
	if (!dict) {
		PyErr_Clear();
		return false;
	}
	fits = PyDict_CheckExact(dict) && write_dict(writer, dict, depth);
	Py_DECREF(dict);
	return fits;
}

static bool write_record(struct writer *writer, PyObject *object, int depth)
{
	PyObject *class = (PyObject *)Py_TYPE(object);
	PyObject *namespaces = PyDict_GetItem(pickling.record_classes, class);

	if (namespaces == Py_None)
		return false;
	if (!namespaces || !is_unchanged(namespaces) ||
	    PyDict_GetItem(pickling.reducers[0], class) ||
	    PyDict_GetItem(pickling.reducers[1], class)) {
		writer->unknown = object;
		return false;
	}
	if (!write_tagged(writer, TAG_RECORD, "", 0) || !write_global(writer, class))
		return false;
	if (PyTuple_Check(object))
		return write_items(writer, object, TAG_TUPLE, depth + 1);
	return is_first_visit(writer, object) && write_attributes(writer, object, depth + 1);
}

static bool write_object(struct writer *writer, PyObject *object, int depth)
{
	PyTypeObject *type = Py_TYPE(object);

	if (type == &PyLong_Type)
		return write_int(writer, object);
	if (type == &PyUnicode_Type)
		return write_str(writer, object);
	if (type == &PyFloat_Type)
		return write_tagged(writer, TAG_FLOAT, &(double){ PyFloat_AsDouble(object) },
				    sizeof(double));
	if (type == &PyBytes_Type)
		return write_string(writer, TAG_BYTES, PyBytes_AsString(object), Py_SIZE(object));
	if (object == Py_None)
		return write_tagged(writer, TAG_NONE, "", 0);
	if (type == &PyBool_Type)
		return write_tagged(writer, object == Py_True ? TAG_TRUE : TAG_FALSE, "", 0);
	if (depth >= MAX_DEPTH)
		return false;
	if (type == &PyTuple_Type)
		return write_items(writer, object, TAG_TUPLE, depth);
	if (type == &PyList_Type)
		return is_first_visit(writer, object) &&
		       write_items(writer, object, TAG_LIST, depth);
	if (type == &PyDict_Type)
		return is_first_visit(writer, object) && write_dict(writer, object, depth);
	if (!pickling.function_type)
		return false;
	if ((PyObject *)type == pickling.function_type || type == &PyCFunction_Type ||
	    type == &PyType_Type)
		return write_global(writer, object);
	/* A metaclass could run Python code when its class is hashed. */
	return PyType_CheckExact((PyObject *)type) && write_record(writer, object, depth);
}

static void start_encoded(struct encoded *out, size_t size)
{
	out->first = (struct iovec){ out->small, size };
	out->parts = &out->first;
	out->count = 1;
	out->size = size;
	out->views = NULL;
}

static int make_room(struct encoded *out, size_t count)
{
	out->views = PyMem_Malloc(count * sizeof(Py_buffer) + (count + 1) * sizeof(struct iovec));
	if (!out->views) {
		PyErr_NoMemory();
		return -1;
	}
	out->parts = (struct iovec *)(out->views + count);
	out->parts[0] = out->first;
	return 0;
}

/* Frees @out if it fails. */
static int add_part(struct encoded *out, PyObject *buffer, int flags)
{
	Py_buffer *view = &out->views[out->count - 1];

	if (PyObject_GetBuffer(buffer, view, flags)) {
		encoded_free(out);
		return -1;
	}
	out->parts[out->count++] = (struct iovec){ view->buf, view->len };
	out->size += view->len;
	return 0;
}

static int encode_pickled(PyObject *object, PyObject *unknown, struct encoded *out)
{
	PyObject *parts;
	int error;

	if (unknown) {
		PyObject *none;

		Py_INCREF(unknown);
		none = PyObject_CallFunctionObjArgs(pickling.learn, unknown, NULL);
		Py_DECREF(unknown);
		if (!none)
			return -1;
		Py_DECREF(none);
	}
	parts = import_pickling() ? NULL :
				    PyObject_CallFunctionObjArgs(pickling.dumps, object, NULL);
	if (!parts)
		return -1;
	error = make_room(out, PyList_Size(parts));
	for (Py_ssize_t i = 0; !error && i < PyList_Size(parts); i++)
		error = add_part(out, PyList_GetItem(parts, i), PyBUF_ANY_CONTIGUOUS);
	Py_DECREF(parts);
	return error;
}

int encode(PyObject *object, const void *prefix, size_t prefix_size, struct encoded *out)
{
	struct writer writer;

	writer.next = mempcpy(out->small, prefix, prefix_size);
	writer.end = out->small + sizeof(out->small);
	writer.unknown = NULL;
	writer.nr_mutable = 0;
	if (write_object(&writer, object, 0)) {
		start_encoded(out, writer.next - out->small);
		return 0;
	}
	out->small[prefix_size] = (char)TAG_PICKLED;
	start_encoded(out, prefix_size + 1);
	return encode_pickled(object, writer.unknown, out);
}

int encode_raw(PyObject *buffer, struct encoded *out)
{
	start_encoded(out, 0);
	/* The caller's reference keeps it, and it cannot change. */
	if (PyBytes_CheckExact(buffer)) {
		out->size = Py_SIZE(buffer);
		out->first = (struct iovec){ PyBytes_AsString(buffer), out->size };
		return 0;
	}
	return make_room(out, 1) ?: add_part(out, buffer, PyBUF_SIMPLE);
}

void encoded_free(struct encoded *encoded)
{
	if (!encoded->views)
		return;
	while (--encoded->count)
		PyBuffer_Release(&encoded->views[encoded->count - 1]);
	PyMem_Free(encoded->views);
}

/* Any program may write to a named channel, so nothing is taken on trust. */
struct reader {
	const char *next, *end;
};

static PyObject *read_object(struct reader *reader, int depth);

static PyObject *refuse(void)
{
	PyErr_SetString(PyExc_ValueError, "the message is not an object that sluice has sent");
	return NULL;
}

static inline bool read_bytes(struct reader *reader, void *out, size_t size)
{
	if ((size_t)(reader->end - reader->next) < size)
		return false;
	memcpy(out, reader->next, size);
	reader->next += size;
	return true;
}

static PyObject *read_global(const char *text, size_t size)
{
	PyObject *key = import_pickling() ? NULL : PyBytes_FromStringAndSize(text, size), *object;

	if (!key)
		return NULL;
	object = Py_XNewRef(look_up(PyDict_GetItem(pickling.global_places, key))) ?:
			 PyObject_CallFunctionObjArgs(pickling.find_global, key, NULL);
	Py_DECREF(key);
	return object;
}

static PyObject *read_items(struct reader *reader, enum tag tag, size_t count, int depth)
{
	PyObject *items = (tag == TAG_LIST ? PyList_New : PyTuple_New)(count);

	for (size_t i = 0; items && i < count; i++) {
		PyObject *item = read_object(reader, depth + 1);

		if (!item || (tag == TAG_LIST ? PyList_SetItem : PyTuple_SetItem)(items, i, item))
			Py_CLEAR(items);
	}
	return items;
}

static PyObject *read_dict(struct reader *reader, size_t count, int depth)
{
	PyObject *dict = PyDict_New();

	while (dict && count--) {
		PyObject *key = read_object(reader, depth + 1);
		PyObject *value = key ? read_object(reader, depth + 1) : NULL;

		if (!value || PyDict_SetItem(dict, key, value))
			Py_CLEAR(dict);
		Py_XDECREF(key);
		Py_XDECREF(value);
	}
	return dict;
}

static PyObject *read_record(struct reader *reader, int depth)
{
	PyObject *class = depth >= MAX_DEPTH ? refuse() : read_object(reader, depth + 1);
	PyObject *fields = class && !import_pickling() ? read_object(reader, depth + 1) : NULL;
	PyObject *record = fields ? PyObject_CallFunctionObjArgs(pickling.make_record, class,
								 fields, NULL) :
				    NULL;

	Py_XDECREF(class);
	Py_XDECREF(fields);
	return record;
}

static PyObject *read_counted(struct reader *reader, enum tag tag, int depth)
{
	const char *text;
	uint16_t count;

	if (!read_bytes(reader, &count, sizeof(count)) || count > reader->end - reader->next ||
	    depth > MAX_DEPTH + 1)
		return refuse();
	if (tag == TAG_DICT)
		return read_dict(reader, count, depth);
	if (tag == TAG_TUPLE || tag == TAG_LIST)
		return read_items(reader, tag, count, depth);
	text = reader->next;
	reader->next += count;
	if (tag == TAG_GLOBAL)
		return read_global(text, count);
	return (tag == TAG_STR ? PyUnicode_FromStringAndSize : PyBytes_FromStringAndSize)(text,
											  count);
}

static PyObject *read_object(struct reader *reader, int depth)
{
	uint8_t tag = 0;
	int16_t narrow;
	int64_t wide;
	double real;

	read_bytes(reader, &tag, sizeof(tag));
	switch (tag) {
	case TAG_NONE:
		return Py_NewRef(Py_None);
	case TAG_FALSE:
	case TAG_TRUE:
		return PyBool_FromLong(tag == TAG_TRUE);
	case TAG_INT16:
		return read_bytes(reader, &narrow, sizeof(narrow)) ? PyLong_FromLong(narrow) :
								     refuse();
	case TAG_INT64:
		return read_bytes(reader, &wide, sizeof(wide)) ? PyLong_FromLongLong(wide) :
								 refuse();
	case TAG_FLOAT:
		return read_bytes(reader, &real, sizeof(real)) ? PyFloat_FromDouble(real) :
								 refuse();
	case TAG_STR ... TAG_DICT:
		return read_counted(reader, tag, depth);
	case TAG_RECORD:
		return read_record(reader, depth);
	default:
		return refuse();
	}
}

PyObject *decode(const char *data, size_t size)
{
	struct reader reader = { data, data + size };
	PyObject *view, *object;

	if (!size || *data != (char)TAG_PICKLED)
		return read_object(&reader, 0);
	view = import_pickling() ? NULL :
				   PyMemoryView_FromMemory((char *)data + 1, size - 1, PyBUF_READ);
	object = view ? PyObject_CallFunctionObjArgs(pickling.loads, view, NULL) : NULL;
	Py_XDECREF(view);
	return object;
}
