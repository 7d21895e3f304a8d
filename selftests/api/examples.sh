#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The zero-copy examples, with the module and without, and outboard mode by its flag.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# ends_linked module|none: the server is linked to the library, and sees the device or not.
ends_linked()
{
	ends_create server veth4
	server_launcher=(ip netns exec "$server")
	# shellcheck disable=SC2016 # for the inner shell
	[ "$1" = module ] || server_launcher+=(unshare --mount sh -c
		'mount -t tmpfs none /dev && exec "$0" "$@"')
}

# expect_share module|none BYTES
expect_share()
{
	if [ "$1" = module ]; then
		expect_carried 50 "$2"
	else
		expect_equal "the number of bytes carried" "$(carried "$server")" 0
	fi
}

# The library goes by calls, and a megabyte can pass in the twenty that it takes to move a busy
# sender and to size its rings.
echo_server()
{
	local bytes=8000000

	ends_linked "$1"
	random_file "$tmp/original" $bytes
	serve tcp 7000 "$build/examples/echo" 7000
	# An early FIN would recall the session with its data still to be echoed.
	as_client socat -t 120 - "TCP:$host:7000,shut-none,readbytes=$bytes" \
		<"$tmp/original" >"$tmp/copy"
	expect_same_file "$tmp/copy" "$tmp/original"
	expect_share "$1" $((2 * bytes))
}

# No more than a socket's own buffer holds, since the reader may not get to run.
capture_to_file()
{
	local bytes=50000

	ends_linked "$1"
	random_file "$tmp/original" $bytes
	serve udp 7000 "$build/examples/capture" 7000 "$tmp/copy"
	as_client socat -u -b 1000 "OPEN:$tmp/original" "UDP:$host:7000,shut-null"
	wait "$server_pid"
	expect_same_file "$tmp/copy" "$tmp/original"
	grep -qx '50 datagrams' "$tmp/server.log"
	expect_share "$1" $bytes
}

has_outboard_thread()
{
	grep -qsx "outboard/$1" /proc/[0-9]*/comm
}

# For a program that knows nothing of it.
outboard_by_flag()
{
	ends_create server veth4
	server_launcher=(ip netns exec "$server" "$splitstack" run --outboard 1 --eager --)
	serve tcp 7000 socat TCP-LISTEN:7000 PIPE
	spawn_client bash -c "exec 3<>/dev/tcp/$host/7000; while echo >&3; do sleep 0.2; done"
	wait_for 60 has_outboard_thread "$server_pid"
}

run_cases {echo_server,capture_to_file}\ {module,none} outboard_by_flag
