// SPDX-License-Identifier: MIT
/* The findings of "splitstack doctor", as lines or as JSON. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "doctor.h"
#include "row.h"
#include "text.h"

static struct libscols_table *table;	/* for JSON */
static int status = EXIT_SUCCESS;

void report_begin(bool json)
{
	table = json ? rows_create("checks", true) : NULL;
}

void report(const char *check, enum verdict verdict, const char *remedy, const char *format, ...)
{
	static const char *const labels[] = { [GOOD] = "ok", [SLOW] = "slow", [BAD] = "FAIL" };
	static const char *const keys[] = { [GOOD] = "ok", [SLOW] = "slow", [BAD] = "fail" };
	struct row row = { .count = 0 };
	char text[PATH_MAX], *safe;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	safe = escape_for_utf8(text);
	remedy = verdict != GOOD && remedy && *remedy ? remedy : NULL;
	if (table) {
		row_add_text(&row, "check", check);
		row_add_text(&row, "verdict", keys[verdict]);
		row_add_text(&row, "text", safe);
		row_add_text(&row, "remedy", remedy);
		rows_add(table, &row);
	} else {
		printf("%-6s%s\n", labels[verdict], safe);
		if (remedy)
			printf("      remedy: %s\n", remedy);
	}
	free(safe);
	if (verdict == BAD)
		status = EXIT_FAILURE;
}

int report_end(void)
{
	if (table)
		rows_finish(table);
	return status;
}
