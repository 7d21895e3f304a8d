// SPDX-License-Identifier: MIT
/* The clients, by NATS's own C library, which passes each message between its threads. */
#include <nats/nats.h>
#include <stdlib.h>

#include "clients.h"
#include "tools/util.h"

#define PATIENCE_MS	30000

static natsConnection *requester;

static void check(natsStatus status, const char *action)
{
	if (status != NATS_OK)
		die("cannot %s: %s", action, natsStatus_GetText(status));
}

static natsConnection *library_connect(const char *url)
{
	natsConnection *connection;
	natsOptions *options;

	check(natsOptions_Create(&options), "make the options");
	check(natsOptions_SetURL(options, url), "set the address");
	/* Otherwise each message waits a millisecond for others. */
	check(natsOptions_SetSendAsap(options, true), "turn buffering off");
	check(natsConnection_Connect(&connection, options), "connect");
	natsOptions_Destroy(options);
	return connection;
}

static void library_answer(natsConnection *connection, natsSubscription *subscription,
			   natsMsg *request, void *unused)
{
	(void)subscription;
	(void)unused;
	check(natsConnection_Publish(connection, natsMsg_GetReply(request),
				     natsMsg_GetData(request),
				     natsMsg_GetDataLength(request)), "reply");
	natsMsg_Destroy(request);
}

static void library_start(const char *port)
{
	char *url = xasprintf("127.0.0.1:%s", port);
	natsConnection *responder = library_connect(url);
	natsSubscription *subscription;

	requester = library_connect(url);
	check(natsConnection_Subscribe(&subscription, responder, SUBJECT, library_answer, NULL),
	      "subscribe");
	check(natsConnection_Flush(responder), "reach the server");
	free(url);
}

static void library_ask(void)
{
	static const char payload[PAYLOAD_SIZE];
	natsMsg *reply;

	check(natsConnection_Request(&reply, requester, SUBJECT, payload, PAYLOAD_SIZE,
				     PATIENCE_MS), "get a reply");
	natsMsg_Destroy(reply);
}

const struct clients library_clients = { library_start, library_ask };
