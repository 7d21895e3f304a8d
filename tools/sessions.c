// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "program.h"
#include "sessions.h"
#include "userlib/policy/settings.h"
#include "util.h"

#define OPTIONS_MAX	16
#define FIRST_CAPACITY	256

const struct option *filter_options(const struct option *own)
{
	static struct option options[OPTIONS_MAX] = {
		{ "session", required_argument, NULL, OPTION_SESSION },
		{ "pid", required_argument, NULL, OPTION_PID },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "everywhere", no_argument, NULL, OPTION_EVERYWHERE },
	};

	for (struct option *next = &options[OPTION_OWN - OPTION_SESSION]; own->name;)
		*next++ = *own++;
	return options;
}

static uint64_t filter_parse_cookie(const char *text)
{
	uint64_t cookie;
	char *end;

	errno = 0;
	cookie = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || !cookie)
		die_usage("--session must be an ID from 'splitstack ls', not '%s'", text);
	return cookie;
}

static void filter_refuse_repeat(bool given, const char *flag)
{
	if (given)
		die_usage("%s may be given only once", flag);
}

void filter_take(struct filter *filter, int option, const char *argument)
{
	switch (option) {
	case OPTION_SESSION:
		filter_refuse_repeat(filter->choice.cookie, "--session");
		filter->choice.cookie = filter_parse_cookie(argument);
		break;
	case OPTION_PID:
		filter_refuse_repeat(filter->choice.pid, "--pid");
		filter->choice.pid = parse_number("--pid", argument, 1, INT_MAX);
		break;
	case OPTION_PORT:
		filter_refuse_repeat(filter->ends.count, "--port takes a list, and");
		if (!selection_parse(argument, &filter->ends))
			die_usage("--port must be %s, not '%s'", setting_sockets.valid, argument);
		return;
	default:
		break;
	}
	filter->choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE;
}

void filter_prepare(int device, struct filter *filter)
{
	if (!filter->choice.pid)
		return;
	if (!process_exists(filter->choice.pid))
		die("process %u does not exist", filter->choice.pid);
	if (device_features(device) & SPLITSTACK_FEATURE_CAUSES)
		filter->choice.flags |= SPLITSTACK_CHOOSE_DESCENDANTS;
}

bool filter_is_narrow(const struct filter *filter)
{
	return filter->choice.cookie || filter->choice.pid || filter->ends.count;
}

static struct endpoint session_end(const __be32 *address, __be16 port)
{
	struct endpoint end = { .port = ntohs(port) };

	memcpy(&end.address, address, sizeof(end.address));
	return end;
}

struct endpoint session_local(const struct splitstack_session *session)
{
	return session_end(session->saddr, session->sport);
}

struct endpoint session_peer(const struct splitstack_session *session)
{
	return session_end(session->daddr, session->dport);
}

char *format_address(struct endpoint end)
{
	bool mapped = IN6_IS_ADDR_V4MAPPED(&end.address);
	char text[INET6_ADDRSTRLEN];

	inet_ntop(mapped ? AF_INET : AF_INET6, &end.address.s6_addr32[mapped ? 3 : 0], text,
		  sizeof(text));
	return xasprintf("%s", text);
}

static int session_compare(const void *left, const void *right)
{
	const struct splitstack_session *a = left, *b = right;

	if (a->sport != b->sport)
		return ntohs(a->sport) - ntohs(b->sport);
	return (a->cookie > b->cookie) - (a->cookie < b->cookie);
}

struct sessions sessions_list(int device, const struct filter *filter)
{
	struct splitstack_list list = {
		.choice = filter->choice,
		.size = sizeof(struct splitstack_session),
	};
	struct sessions found = { .at = NULL };

	do {
		free(found.at);
		list.capacity = FIRST_CAPACITY + list.total + list.total / 8;
		found.at = xcalloc(list.capacity, list.size);
		list.sessions = (uintptr_t)found.at;
		device_ask(device, SPLITSTACK_IOC_LIST, &list, "list the sessions");
	} while (list.count < list.total);

	for (size_t i = 0; i < list.count; i++) {
		struct endpoint local = session_local(&found.at[i]);
		struct endpoint peer = session_peer(&found.at[i]);

		if (!filter->ends.count || selection_has(&filter->ends, &local, &peer))
			found.at[found.count++] = found.at[i];
	}
	qsort(found.at, found.count, sizeof(*found.at), session_compare);
	return found;
}

const struct splitstack_session *sessions_find(const struct sessions *sessions,
					       const struct splitstack_session *same)
{
	return bsearch(same, sessions->at, sessions->count, sizeof(*same), session_compare);
}
