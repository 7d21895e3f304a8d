// SPDX-License-Identifier: MIT
/* Attachments as a table or as JSON. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "attach_table.h"
#include "attachment.h"
#include "program.h"
#include "row.h"
#include "sessions.h"
#include "text.h"
#include "util.h"

#define IPV6_BITS	128
#define MAPPED_BITS	96

static const char *const targets[] = {
	[SPLITSTACK_TARGET_CALLER] = "run",
	[SPLITSTACK_TARGET_PROCESS] = "pid",
	[SPLITSTACK_TARGET_CGROUP] = "cgroup",
};

static char *format_network(const struct splitstack_rule *rule, bool before_port)
{
	struct endpoint end = { .port = 0 };
	bool mapped, bracket;
	char *address, *text;

	memcpy(&end.address, rule->address, sizeof(end.address));
	mapped = IN6_IS_ADDR_V4MAPPED(&end.address) && rule->prefix >= MAPPED_BITS;
	bracket = before_port && !mapped;
	address = format_address(end);
	text = xasprintf(rule->prefix == IPV6_BITS ? "%s%s%s" : "%s%s%s/%u", bracket ? "[" : "",
			 address, bracket ? "]" : "", rule->prefix - (mapped ? MAPPED_BITS : 0));
	free(address);
	return text;
}

/* As --only takes them; NULL if there are none. */
static char *format_rules(const struct splitstack_rule *rules, size_t count)
{
	char *text = NULL;
	size_t size;
	FILE *out;

	out = count ? open_memstream(&text, &size) : NULL;
	for (const struct splitstack_rule *rule = rules; out && rule < rules + count; rule++) {
		bool ports = !rule->prefix || rule->first_port > 1 || rule->last_port < UINT16_MAX;
		char *network = rule->prefix ? format_network(rule, ports) : NULL;

		fprintf(out, "%s%s%s", rule > rules ? "," : "", network ?: "",
			network && ports ? ":" : "");
		if (ports)
			fprintf(out, rule->first_port == rule->last_port ? "%u" : "%u-%u",
				rule->first_port, rule->last_port);
		free(network);
	}
	if (count && (!out || fclose(out)))
		die("out of memory");
	return text;
}

static size_t count_migrated(const struct sessions *sessions, uint64_t serial)
{
	size_t count = 0;

	for (size_t i = 0; i < sessions->count; i++)
		count += sessions->at[i].migrated && sessions->at[i].attachment == serial;
	return count;
}

static void row_describe(struct row *row, const struct attachment *a, size_t migrated, bool json)
{
	bool is_cgroup = a->is.target == SPLITSTACK_TARGET_CGROUP;
	bool shortcut = a->is.flags & SPLITSTACK_MIGRATE_SHORTCUT;
	char *name = is_cgroup ? NULL : process_name(a->is.pid);
	char *only = format_rules(a->rules, a->is.only);
	char *except = format_rules(a->rules + a->is.only, a->is.except);

	row_add_number(row, json ? "id" : "ID", a->is.serial);
	row_add_text(row, json ? "by" : "BY", targets[a->is.target]);
	if (json) {
		row_add(row, "pid", SCOLS_JSON_NUMBER,
			is_cgroup ? NULL : xasprintf("%u", a->is.pid));
		row_add(row, "process", SCOLS_JSON_STRING, name ? escape_for_utf8(name) : NULL);
		row_add(row, "cgroup", SCOLS_JSON_STRING,
			is_cgroup ? escape_for_utf8(a->path) : NULL);
	} else if (is_cgroup) {
		row_add_text(row, "TARGET", a->path);
	} else {
		row_add(row, "TARGET", SCOLS_JSON_STRING,
			xasprintf("%u (%s)", a->is.pid, name ?: "gone"));
	}
	row_add_number(row, json ? "uid" : "UID", a->is.uid);
	row_add_number(row, json ? "processes" : "PROCESSES", a->is.processes);
	row_add_number(row, json ? "migrated" : "MIGRATED", migrated);
	if (json)
		row_add(row, "shortcut", SCOLS_JSON_BOOLEAN, xasprintf("%d", shortcut));
	else
		row_add_text(row, "SHORTCUT", shortcut ? "yes" : "no");
	row_add_text(row, json ? "only" : "ONLY", only || json ? only : "-");
	row_add_text(row, json ? "except" : "EXCEPT", except || json ? except : "-");
	free(except);
	free(only);
	free(name);
}

void attach_table_print(int device, bool json)
{
	const struct filter all = { .choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE };
	struct sessions sessions = sessions_list(device, &all);
	struct libscols_table *table;
	static struct attachment a;

	/* libsmartcols escapes what this cannot print. */
	setlocale(LC_CTYPE, "");
	table = rows_create("attachments", json);
	while (attachment_next(device, &a, 0)) {
		struct row row = { .count = 0 };

		row_describe(&row, &a, count_migrated(&sessions, a.is.serial), json);
		rows_add(table, &row);
	}
	if (!a.is.serial && !json)
		say("nothing is attached");
	rows_finish(table);
	free(sessions.at);
}
