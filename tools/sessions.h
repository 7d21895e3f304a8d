/* SPDX-License-Identifier: MIT */
/* Choosing sessions on the command line, and asking the module for them. */
#ifndef TOOLS_SESSIONS_H
#define TOOLS_SESSIONS_H

#include <getopt.h>
#include <limits.h>

#include "uapi/splitstack.h"
#include "userlib/policy/selection.h"

enum {
	OPTION_SESSION = UCHAR_MAX + 1,
	OPTION_PID,
	OPTION_PORT,
	OPTION_EVERYWHERE,
	OPTION_OWN	/* the first that a command may use */
};

#define FILTER_HELP									\
	"  --session ID        the session with this ID\n"				\
	"  --pid PID           those of a process and its descendants\n"		\
	"  --port LIST         those with such a port or address at either end, as in\n"	\
	"                      80,8000-8099,192.0.2.0/24,[::1]:53\n"			\
	"  --everywhere        look in all network namespaces, as --session and --pid do\n"

struct filter {
	struct splitstack_choice choice;
	struct selection ends;
};

struct sessions {
	struct splitstack_session *at;	/* to be freed */
	size_t count;
};

/* The filter's options for getopt_long(), followed by a command's @own. */
const struct option *filter_options(const struct option *own);

/* Applies one of the filter's options. */
void filter_take(struct filter *filter, int option, const char *argument);

/* Once all are applied. Ends the program if the process that it names does not exist. */
void filter_prepare(int device, struct filter *filter);

/* Whether it names particular sessions, rather than all. */
bool filter_is_narrow(const struct filter *filter);

/* In the order of their local ports. */
struct sessions sessions_list(int device, const struct filter *filter);
const struct splitstack_session *sessions_find(const struct sessions *sessions,
					       const struct splitstack_session *same);

struct endpoint session_local(const struct splitstack_session *session);
struct endpoint session_peer(const struct splitstack_session *session);
/* To be freed. */
char *format_address(struct endpoint end);

#endif
