// SPDX-License-Identifier: MIT
#include "schema.h"

#include <json-c/json.h>
#include <math.h>

const char *const field_kinds[NR_FIELD_KINDS] = {
	[FIELD_NUMBER] = "number",   [FIELD_TEXT] = "text",	      [FIELD_LABEL] = "label",
	[FIELD_IGNORED] = "ignored", [FIELD_ROW_NAMES] = "row names", [FIELD_NAMES] = "names",
	[FIELD_EMPTY] = "empty",
};

uint64_t schema_number_features(struct schema *schema)
{
	uint64_t count = 0;

	for (size_t i = 0; i < schema->width; i++) {
		schema->fields[i].feature = count + 1;
		count += field_features(&schema->fields[i]);
	}
	return count;
}

char *schema_describe(const struct schema *schema, size_t field)
{
	const char *name = schema->fields[field].name;

	return *name ? g_strdup_printf("column %zu (%.40s)", field + 1, name) :
		       g_strdup_printf("column %zu", field + 1);
}

static void add_values(json_object *object, const char *key, const struct values *values)
{
	json_object *array = json_object_new_array();

	for (size_t i = 0; i < values_count(values); i++)
		json_object_array_add(array, json_object_new_string(values_at(values, i)->text));
	json_object_object_add(object, key, array);
}

static json_object *field_json(const struct field *field)
{
	json_object *object = json_object_new_object();

	json_object_object_add(object, "name", json_object_new_string(field->name));
	json_object_object_add(object, "kind", json_object_new_string(field_kinds[field->kind]));
	if (field->kind == FIELD_NUMBER)
		json_object_object_add(object, "fill", json_object_new_double(field->fill));
	if (field->kind == FIELD_TEXT)
		add_values(object, "values", &field->values);
	return object;
}

char *schema_to_json(const struct schema *schema)
{
	json_object *object = json_object_new_object(), *columns = json_object_new_array();
	char *text;

	json_object_object_add(object, "version", json_object_new_int(SCHEMA_VERSION));
	json_object_object_add(object, "header", json_object_new_boolean(schema->named));
	json_object_object_add(object, "zero_based", json_object_new_boolean(schema->zero_based));
	json_object_object_add(object, "missing", json_object_new_string(schema->missing ?: ""));
	add_values(object, "classes", &schema->classes);
	for (size_t i = 0; i < schema->width; i++)
		json_object_array_add(columns, field_json(&schema->fields[i]));
	json_object_object_add(object, "columns", columns);
	text = g_strdup(json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN));
	json_object_put(object);
	return text;
}

static json_object *member(json_object *object, const char *key, json_type type)
{
	json_object *found = json_object_object_get(object, key);

	return json_object_is_type(found, type) ? found : NULL;
}

static bool read_values(struct values *values, json_object *array)
{
	for (size_t i = 0; array && i < json_object_array_length(array); i++) {
		values_add_text(values,
				json_object_get_string(json_object_array_get_idx(array, i)) ?: "",
				0, 0);
		if (values_count(values) != i + 1)
			return false;
	}
	return array;
}

static bool read_field(struct field *field, json_object *object)
{
	const char *kind = json_object_get_string(member(object, "kind", json_type_string));

	field->name = g_strdup(json_object_get_string(member(object, "name", json_type_string)));
	field->fill = json_object_get_double(json_object_object_get(object, "fill"));
	while (field->kind < NR_FIELD_KINDS && g_strcmp0(kind, field_kinds[field->kind]))
		field->kind++;
	return field->name && field->kind < NR_FIELD_KINDS && isfinite(field->fill) &&
	       (field->kind != FIELD_TEXT ||
		read_values(&field->values, member(object, "values", json_type_array)));
}

static bool read_schema(struct schema *schema, json_object *object)
{
	json_object *columns = member(object, "columns", json_type_array);

	if (!columns)
		return false;
	schema->named = json_object_get_boolean(json_object_object_get(object, "header"));
	schema->zero_based = json_object_get_boolean(json_object_object_get(object, "zero_based"));
	schema->missing =
		g_strdup(json_object_get_string(json_object_object_get(object, "missing")));
	schema->width = json_object_array_length(columns);
	schema->fields = g_new0(struct field, schema->width);
	for (size_t i = 0; i < schema->width; i++)
		if (!read_field(&schema->fields[i], json_object_array_get_idx(columns, i)))
			return false;
	schema->complete = true;
	schema_number_features(schema);
	return read_values(&schema->classes, member(object, "classes", json_type_array));
}

bool schema_from_json(struct schema *schema, const char *json, struct fault *fault)
{
	json_object *object = json_tokener_parse(json);
	int version = json_object_get_int(member(object, "version", json_type_int));
	bool ok = version == SCHEMA_VERSION && read_schema(schema, object);

	json_object_put(object);
	if (version > SCHEMA_VERSION)
		return fault_set(fault, "was written by a later release of sluice");
	return ok || fault_set(fault, "has a damaged description of its columns");
}

void schema_clear(struct schema *schema)
{
	for (size_t i = 0; i < schema->width; i++) {
		g_free(schema->fields[i].name);
		values_clear(&schema->fields[i].values);
	}
	g_free(schema->fields);
	g_free(schema->missing);
	values_clear(&schema->classes);
	*schema = (struct schema){};
}
