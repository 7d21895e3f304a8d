// SPDX-License-Identifier: MIT
/* Sessions as a table or as JSON. */
#include <arpa/inet.h>
#include <libsmartcols/libsmartcols.h>
#include <stdlib.h>

#include "ls_table.h"
#include "program.h"
#include "text.h"
#include "userlib/base/names.h"
#include "util.h"

#define CELLS_MAX	32

struct row {
	struct cell {
		const char *column;
		int type;	/* SCOLS_JSON_*; in a table, numbers stand to the right */
		char *text;	/* NULL is JSON's null */
	} cells[CELLS_MAX];
	size_t count;
};

static void row_add(struct row *row, const char *column, int type, char *text)
{
	row->cells[row->count++] = (struct cell) { column, type, text };
}

static void row_add_text(struct row *row, const char *column, const char *text)
{
	row_add(row, column, SCOLS_JSON_STRING, text ? xasprintf("%s", text) : NULL);
}

static void row_add_number(struct row *row, const char *column, unsigned long long number)
{
	row_add(row, column, SCOLS_JSON_NUMBER, xasprintf("%llu", number));
}

static void row_add_figure(struct row *row, const char *column, struct figure figure)
{
	row_add(row, column, SCOLS_JSON_NUMBER, xasprintf("%s", figure.text));
}

static char *format_address(struct endpoint end)
{
	bool mapped = IN6_IS_ADDR_V4MAPPED(&end.address);
	char text[INET6_ADDRSTRLEN];

	inet_ntop(mapped ? AF_INET : AF_INET6, &end.address.s6_addr32[mapped ? 3 : 0], text,
		  sizeof(text));
	return xasprintf("%s", text);
}

static char *format_endpoint(struct endpoint end)
{
	char *address = format_address(end), *text;

	if (!end.port)
		text = xasprintf("*:*");
	else
		text = xasprintf(IN6_IS_ADDR_V4MAPPED(&end.address) ? "%s:%u" : "[%s]:%u", address,
				 end.port);
	free(address);
	return text;
}

static const char *format_protocol(const struct splitstack_session *s)
{
	return s->protocol == IPPROTO_TCP ? "tcp" : "udp";
}

/* Without rings, the module serves all of a session's calls. */
static const char *format_place(const struct splitstack_session *s)
{
	if (!s->migrated)
		return "kernel";
	return s->rx_size ? "library" : "module";
}

static char *format_path(const struct splitstack_session *s, uint32_t detour)
{
	if (!s->migrated || s->peer || detour == SPLITSTACK_DETOUR_UNTRIED)
		return xasprintf("-");
	return detour ? xasprintf("ip:%s", detour_name(detour)->key) : xasprintf("direct");
}

static char *format_shortcut(const struct splitstack_session *s)
{
	if (s->peer)
		return xasprintf("to:%llu", s->peer);
	return s->pairing ? xasprintf("no:%s", pairing_name(s->pairing)->key) : xasprintf("-");
}

/* Bytes a second, sent and read. All the bytes of a new session count. */
static void rates(const struct splitstack_session *s, const struct view *view, uint64_t rate[2])
{
	const struct splitstack_session *old = sessions_find(view->before, s);
	uint64_t tx = old ? old->tx_total : 0, rx = old ? old->rx_total : 0;

	rate[0] = s->tx_total > tx ? (uint64_t)((double)(s->tx_total - tx) / view->seconds) : 0;
	rate[1] = s->rx_total > rx ? (uint64_t)((double)(s->rx_total - rx) / view->seconds) : 0;
}

static void row_describe(struct row *row, const struct splitstack_session *s,
			 const struct view *view)
{
	char *name = process_name(s->pid);
	uint64_t rate[2];

	row_add_number(row, "ID", s->cookie);
	row_add_number(row, "PID", s->pid);
	row_add_text(row, "PROCESS", name ?: "-");
	row_add_text(row, "PROTO", format_protocol(s));
	row_add(row, "LOCAL", SCOLS_JSON_STRING, format_endpoint(session_local(s)));
	row_add(row, "PEER", SCOLS_JSON_STRING, format_endpoint(session_peer(s)));
	row_add_text(row, "IN", format_place(s));
	row_add(row, "TX-PATH", SCOLS_JSON_STRING, format_path(s, s->tx_detour));
	row_add(row, "RX-PATH", SCOLS_JSON_STRING, format_path(s, s->rx_detour));
	row_add(row, "SHORTCUT", SCOLS_JSON_STRING, format_shortcut(s));
	row_add_figure(row, "CARRIED",
		       format_share(s->tx_bytes + s->rx_bytes, s->tx_total + s->rx_total));
	if (view->before) {
		rates(s, view, rate);
		row_add_figure(row, "TX/s", format_bytes(rate[0]));
		row_add_figure(row, "RX/s", format_bytes(rate[1]));
	}
	row_add_text(row, "LAST REASON", s->reason ? reason_name(s->reason)->meaning : "-");
	free(name);
}

static void row_describe_json(struct row *row, const struct splitstack_session *s,
			      const struct view *view)
{
	struct endpoint local = session_local(s), peer = session_peer(s);
	char *name = process_name(s->pid);
	uint64_t rate[2];

	row_add_number(row, "id", s->cookie);
	row_add_number(row, "netns", s->netns);
	row_add_number(row, "pid", s->pid);
	row_add_number(row, "uid", s->uid);
	row_add(row, "process", SCOLS_JSON_STRING, name ? escape_for_utf8(name) : NULL);
	row_add_text(row, "protocol", format_protocol(s));
	row_add(row, "local_address", SCOLS_JSON_STRING, format_address(local));
	row_add_number(row, "local_port", local.port);
	row_add(row, "peer_address", SCOLS_JSON_STRING, peer.port ? format_address(peer) : NULL);
	row_add(row, "peer_port", SCOLS_JSON_NUMBER, peer.port ? xasprintf("%u", peer.port) : NULL);
	row_add(row, "migrated", SCOLS_JSON_BOOLEAN, xasprintf("%u", s->migrated));
	row_add_text(row, "in", format_place(s));
	row_add_text(row, "reason", reason_name(s->reason)->key);
	row_add_text(row, "reason_text", reason_name(s->reason)->meaning);
	row_add_text(row, "tx_detour", s->migrated ? detour_name(s->tx_detour)->key : NULL);
	row_add_text(row, "rx_detour", s->migrated ? detour_name(s->rx_detour)->key : NULL);
	row_add_text(row, "shortcut", pairing_name(s->pairing)->key);
	row_add_text(row, "shortcut_text", pairing_name(s->pairing)->meaning);
	row_add(row, "shortcut_peer", SCOLS_JSON_NUMBER,
		s->peer ? xasprintf("%llu", s->peer) : NULL);
	row_add_number(row, "migrations", s->migrations);
	row_add_number(row, "recalls", s->recalls);
	row_add_number(row, "tx_queued", s->tx_queued);
	row_add_number(row, "rx_queued", s->rx_queued);
	row_add_number(row, "tx_bytes", s->tx_bytes);
	row_add_number(row, "rx_bytes", s->rx_bytes);
	row_add_number(row, "shortcut_bytes", s->shortcut_bytes);
	row_add_number(row, "tx_total", s->tx_total);
	row_add_number(row, "rx_total", s->rx_total);
	if (view->before) {
		rates(s, view, rate);
		row_add_number(row, "tx_rate", rate[0]);
		row_add_number(row, "rx_rate", rate[1]);
	}
	free(name);
}

static void table_add_columns(struct libscols_table *table, const struct row *row)
{
	for (const struct cell *cell = row->cells; cell < row->cells + row->count; cell++) {
		int flags = cell->type == SCOLS_JSON_NUMBER ? SCOLS_FL_RIGHT : 0;
		struct libscols_column *column;

		column = scols_table_new_column(table, cell->column, 0, flags);
		if (scols_column_set_json_type(column, cell->type))
			die("out of memory");
	}
}

static void table_add(struct libscols_table *table, const struct splitstack_session *s,
		      const struct view *view)
{
	struct row row = { .count = 0 };
	struct libscols_line *line;

	(view->json ? row_describe_json : row_describe)(&row, s, view);
	if (!scols_table_get_ncols(table))
		table_add_columns(table, &row);
	line = scols_table_new_line(table, NULL);
	for (size_t i = 0; i < row.count; i++)
		if (scols_line_refer_data(line, i, row.cells[i].text))
			die("out of memory");
}

static void table_explain_detours(const struct sessions *sessions)
{
	for (uint32_t detour = SPLITSTACK_DETOUR_SETTING; detour < SPLITSTACK_DETOUR_COUNT;
	     detour++) {
		const struct name *name = detour_name(detour);
		bool shown = false;

		for (size_t i = 0; i < sessions->count; i++)
			shown |= !sessions->at[i].peer && (sessions->at[i].tx_detour == detour ||
							   sessions->at[i].rx_detour == detour);
		if (shown)
			printf("ip:%s: %s\n", name->key, name->meaning);
	}
}

static void table_explain_pairings(const struct sessions *sessions)
{
	for (uint32_t pairing = SPLITSTACK_PAIRING_PENDING; pairing < SPLITSTACK_PAIRING_COUNT;
	     pairing++) {
		const struct name *name = pairing_name(pairing);
		bool shown = false;

		for (size_t i = 0; i < sessions->count; i++)
			shown |= sessions->at[i].pairing == pairing;
		if (shown)
			printf("no:%s: %s\n", name->key, name->meaning);
	}
}

void table_print(const struct sessions *sessions, const struct view *view)
{
	struct libscols_table *table;

	if (!sessions->count) {
		fputs(view->json ? "{\"sessions\": []}\n" : "", stdout);
		return;
	}
	table = scols_new_table();
	if (!table || scols_table_set_name(table, "sessions"))
		die("out of memory");
	scols_table_enable_json(table, view->json);
	/* A narrow terminal wraps a line, rather than lose columns. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	for (size_t i = 0; i < sessions->count; i++)
		table_add(table, &sessions->at[i], view);
	if (scols_print_table(table))
		die("cannot print the table: %m");
	scols_unref_table(table);
	if (view->json)
		return;
	table_explain_detours(sessions);
	table_explain_pairings(sessions);
}
