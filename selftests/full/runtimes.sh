#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Node.js and a JVM, which bring their own event loops, threads and signal handlers.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# echo_with COMMAND...: the client opens four connections, and checks each reply.
echo_with()
{
	serve tcp 7000 "$@" server "$address" 7000
	as_client "$@" client "$address" 7000
	expect_carried 90 "$(link_payload)"
	expect_steady "$server" 4
}

# node_echoes ENDS LINK
node_echoes()
{
	ends_create "$@"
	echo_with node "$fixtures/echo.js"
}

# java_echoes ENDS LINK: over IPv4, its sockets have v4-mapped addresses.
java_echoes()
{
	# The optimising compiler costs an emulated CPU more than it saves.
	local options=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

	ends_create "$@"
	javac "${options[@]/#/-J}" -d "$tmp" "$fixtures/Echo.java"
	echo_with java "${options[@]}" -cp "$tmp" Echo
}

run_cases {,"as_packets "}{"node_echoes both veth6","java_echoes both veth4"}
