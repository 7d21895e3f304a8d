#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The library and the examples of each release work with today's module and library.

# shellcheck source=selftests/support/local_ends.sh
. "$(dirname "$0")/../support/local_ends.sh"

# choose RELEASE old|new: set $examples to the release's, and $with to a command
# that gives a program the release's library, or today's.
choose()
{
	local built=("$build/releases/$1"*/build)

	examples=${built[0]}/examples
	[ -x "$examples/linked" ] || fail "$1 is not built; 'make releases' needs the git history"
	library=${built[0]}/libsplitstack.so.0
	[ "$2" = old ] || library=$build/libsplitstack.so.0
	with=(env LD_PRELOAD="$library")
}

# example RELEASE LIBRARY NAME
example()
{
	choose "$1" "$2"
	"${with[@]}" "$examples/$3" >"$tmp/out"
	expect_equal "the report" "$(head -n 1 "$tmp/out")" "hello: carried 5 bytes out and 5 in"
}

# pair_up RELEASE SERVER_LIBRARY CLIENT_LIBRARY packets|shortcut
pair_up()
{
	local_ends_create veth4
	[ "$4" = shortcut ] || export SPLITSTACK_SHORTCUT=0
	choose "$1" "$3"
	client_launcher=(ip netns exec "$client" "${with[@]}")
	choose "$1" "$2"
	server_launcher=(ip netns exec "$server" "${with[@]}")
}

expect_server_has_only_its_library()
{
	expect_equal "the server's library" \
		"$(grep -o '/.*libsplitstack.*' "/proc/$server_pid/maps" | sort -u)" "$(realpath "$library")"
}

# tcp RELEASE SERVER_LIBRARY CLIENT_LIBRARY packets|shortcut
tcp()
{
	local trips=2000 size=1000

	pair_up "$@"
	serve tcp 7000 "$examples/echo" 7000
	expect_server_has_only_its_library
	as_client /usr/bin/python3 "$fixtures/echo_client.py" "$address" 7000 $trips $size
	expect_carried 75 $((2 * trips * size))
	if [ "$4" = shortcut ]; then
		expect_shortcut 75 $((2 * trips * size))
	else
		expect_equal "the number of bytes by shortcut" "$(shortcut_bytes)" 0
	fi
}

# udp RELEASE LIBRARY: as packets, since only TCP has a shortcut. No more than a
# socket's own buffer holds, since the reader may not get to run.
udp()
{
	local bytes=50000

	pair_up "$1" "$2" "$2" packets
	random_file "$tmp/original" $bytes
	serve udp 7000 "$examples/capture" 7000 "$tmp/copy"
	expect_server_has_only_its_library
	as_client env SPLITSTACK_EAGER=1 socat -u -b 1000 "OPEN:$tmp/original" \
		"UDP:$host:7000,shut-null"
	wait "$server_pid"
	expect_same_file "$tmp/copy" "$tmp/original"
	expect_carried 50 $bytes
}

cases=() long=()
while read -r release; do
	cases+=("example $release "{"old raw","old linked","new linked"}
		"tcp $release old old "{packets,shortcut} "udp $release old")
	long+=("tcp $release "{"old new","new old"}" shortcut" "udp $release new")
done < <(grep -o '^[0-9a-f]\{7\}' "$checkout/selftests/control/releases.list")
run_cases "${cases[@]}" --long "${long[@]}"
