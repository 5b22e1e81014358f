// SPDX-License-Identifier: MIT
#include "profile.h"

void profile_init(struct profile *profile, size_t width)
{
	*profile = (struct profile){ .width = width,
				     .fields = g_new0(struct field_profile, width) };
}

void profile_clear(struct profile *profile)
{
	for (size_t i = 0; i < profile->width; i++)
		values_clear(&profile->fields[i].values);
	g_free(profile->fields);
	values_clear(&profile->classes);
	*profile = (struct profile){};
}

static void put_number(GString *out, uint64_t number)
{
	g_string_append_len(out, (const char *)&number, sizeof(number));
}

static uint64_t take_number(const char **at)
{
	uint64_t number;

	memcpy(&number, *at, sizeof(number));
	*at += sizeof(number);
	return number;
}

static void put_values(GString *out, const struct values *values)
{
	put_number(out, values_count(values));
	for (size_t i = 0; i < values_count(values); i++) {
		const struct value *value = values_at(values, i);

		put_number(out, value->count);
		put_number(out, value->line);
		g_string_append_len(out, value->text, strlen(value->text) + 1);
	}
}

static void take_values(const char **at, struct values *values, uint64_t lines_before)
{
	for (uint64_t left = take_number(at); left; left--) {
		uint64_t count = take_number(at), line = take_number(at);

		values_add_text(values, *at, count, lines_before + line);
		*at += strlen(*at) + 1;
	}
}

GBytes *profile_pack(const struct profile *profile)
{
	GString *out = g_string_new(NULL);

	put_number(out, profile->first_unlabelled);
	put_number(out, profile->unlabelled);
	put_values(out, &profile->classes);
	for (size_t i = 0; i < profile->width; i++) {
		put_number(out, profile->fields[i].missing);
		put_number(out, profile->fields[i].words);
		put_values(out, &profile->fields[i].values);
	}
	return g_string_free_to_bytes(out);
}

void profile_merge(struct profile *profile, const void *packed, uint64_t lines_before)
{
	const char *at = packed;
	uint64_t first_unlabelled = lines_before + take_number(&at);

	if (!profile->unlabelled)
		profile->first_unlabelled = first_unlabelled;
	profile->unlabelled += take_number(&at);
	take_values(&at, &profile->classes, lines_before);
	for (size_t i = 0; i < profile->width; i++) {
		profile->fields[i].missing += take_number(&at);
		profile->fields[i].words += take_number(&at);
		take_values(&at, &profile->fields[i].values, lines_before);
	}
}
