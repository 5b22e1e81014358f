/* SPDX-License-Identifier: MIT */
#ifndef TRAIN_LABEL_H
#define TRAIN_LABEL_H

#include "reader.h"

/* Marks a field of a table's @schema as the label, unless one is. Announces a guess. */
void label_choose(const struct reader *reader, struct schema *schema);

#endif
