/* SPDX-License-Identifier: MIT */
/* Rows that are printed as a table or as JSON. The first names the columns. */
#ifndef TOOLS_ROW_H
#define TOOLS_ROW_H

#include <libsmartcols/libsmartcols.h>
#include <stdbool.h>

#define CELLS_MAX	40

struct row {
	struct cell {
		const char *column;
		int type;	/* SCOLS_JSON_*; in a table, numbers stand to the right */
		char *text;	/* NULL is JSON's null */
	} cells[CELLS_MAX];
	size_t count;
};

/* The first takes @text over, and the second copies it. */
void row_add(struct row *row, const char *column, int type, char *text);
void row_add_text(struct row *row, const char *column, const char *text);
void row_add_number(struct row *row, const char *column, unsigned long long number);

struct libscols_table *rows_create(const char *name, bool json);
void rows_add(struct libscols_table *table, const struct row *row);
/* Prints and frees it. */
void rows_finish(struct libscols_table *table);

#endif
