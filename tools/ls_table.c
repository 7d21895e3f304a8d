// SPDX-License-Identifier: MIT
/* Sessions as a table or as JSON. */
#include <stdlib.h>

#include "cause.h"
#include "ls_table.h"
#include "program.h"
#include "row.h"
#include "text.h"
#include "userlib/base/names.h"
#include "util.h"

#define READER_HINT	"; 'splitstack doctor --pid' names it"

static void row_add_figure(struct row *row, const char *column, struct figure figure)
{
	row_add(row, column, SCOLS_JSON_NUMBER, xasprintf("%s", figure.text));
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

/* Unless its program has rings, the module serves all of a session's calls. */
static const char *format_place(const struct splitstack_session *s)
{
	if (!s->migrated)
		return "kernel";
	return s->rx_size && !s->attachment ? "library" : "module";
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
	row_add_text(row, "LAST REASON", s->reason ? diagnose(s->reason, s->cause).text : "-");
	free(name);
}

static void row_describe_json(struct row *row, const struct splitstack_session *s,
			      const struct view *view)
{
	struct endpoint local = session_local(s), peer = session_peer(s);
	struct diagnosis why = diagnose(s->reason, s->cause);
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
	row_add(row, "attachment", SCOLS_JSON_NUMBER,
		s->attachment ? xasprintf("%llu", s->attachment) : NULL);
	row_add_text(row, "reason", reason_name(s->reason)->key);
	row_add_text(row, "reason_text", s->reason ? why.text : reason_name(s->reason)->meaning);
	row_add_text(row, "cause", *why.cause ? why.cause : NULL);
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
			printf("ip:%s: %s%s\n", name->key, name->meaning,
			       detour == SPLITSTACK_DETOUR_READER ? READER_HINT : "");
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
			printf("no:%s: %s%s\n", name->key, name->meaning,
			       pairing == SPLITSTACK_PAIRING_READER ? READER_HINT : "");
	}
}

void table_print(const struct sessions *sessions, const struct view *view)
{
	struct libscols_table *table = rows_create("sessions", view->json);

	for (size_t i = 0; i < sessions->count; i++) {
		struct row row = { .count = 0 };

		(view->json ? row_describe_json : row_describe)(&row, &sessions->at[i], view);
		rows_add(table, &row);
	}
	rows_finish(table);
	if (view->json)
		return;
	table_explain_detours(sessions);
	table_explain_pairings(sessions);
}
