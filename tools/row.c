// SPDX-License-Identifier: MIT
#include "row.h"
#include "util.h"

void row_add(struct row *row, const char *column, int type, char *text)
{
	row->cells[row->count++] = (struct cell) { column, type, text };
}

void row_add_text(struct row *row, const char *column, const char *text)
{
	row_add(row, column, SCOLS_JSON_STRING, text ? xasprintf("%s", text) : NULL);
}

void row_add_number(struct row *row, const char *column, unsigned long long number)
{
	row_add(row, column, SCOLS_JSON_NUMBER, xasprintf("%llu", number));
}

struct libscols_table *rows_create(const char *name, bool json)
{
	struct libscols_table *table = scols_new_table();

	if (!table || scols_table_set_name(table, name))
		die("out of memory");
	scols_table_enable_json(table, json);
	/* A narrow terminal wraps a line, rather than lose columns. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	return table;
}

static void rows_add_columns(struct libscols_table *table, const struct row *row)
{
	for (const struct cell *cell = row->cells; cell < row->cells + row->count; cell++) {
		int flags = cell->type == SCOLS_JSON_NUMBER ? SCOLS_FL_RIGHT : 0;
		struct libscols_column *column;

		column = scols_table_new_column(table, cell->column, 0, flags);
		if (scols_column_set_json_type(column, cell->type))
			die("out of memory");
	}
}

void rows_add(struct libscols_table *table, const struct row *row)
{
	struct libscols_line *line;

	if (!scols_table_get_ncols(table))
		rows_add_columns(table, row);
	line = scols_table_new_line(table, NULL);
	for (size_t i = 0; i < row->count; i++)
		if (scols_line_refer_data(line, i, row->cells[i].text))
			die("out of memory");
}

void rows_finish(struct libscols_table *table)
{
	if (!scols_table_is_empty(table) && scols_print_table(table))
		die("cannot print the table: %m");
	if (scols_table_is_empty(table) && scols_table_is_json(table))
		printf("{\"%s\": []}\n", scols_table_get_name(table));
	scols_unref_table(table);
}
