#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Remote logins, copies and displays: ssh, scp, telnet, ftp and X11.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

# sshd forks, executes itself and confines a child before a session starts.
sshd_start()
{
	ssh-keygen -q -t ed25519 -N "" -f "$tmp/host_key"
	ssh-keygen -q -t ed25519 -N "" -f "$tmp/user_key"
	echo "$address $(<"$tmp/host_key.pub")" >"$tmp/known_hosts"
	cat >"$tmp/sshd_config" <<-EOF
		ListenAddress $address
		HostKey $tmp/host_key
		AuthorizedKeysFile $tmp/user_key.pub
		StrictModes no
		PidFile none
		UsePAM yes
		Subsystem sftp internal-sftp
	EOF
	cat >"$tmp/ssh_config" <<-EOF
		BatchMode yes
		IdentitiesOnly yes
		IdentityFile $tmp/user_key
		UserKnownHostsFile $tmp/known_hosts
		KexAlgorithms curve25519-sha256
	EOF
	mkdir -p /run/sshd
	serve tcp 22 /usr/sbin/sshd -D -e -f "$tmp/sshd_config"
	random_file "$tmp/original" $((16 << 20))
}

# ssh_echoes ENDS LINK
ssh_echoes()
{
	ends_create "$@"
	sshd_start
	as_client ssh -F "$tmp/ssh_config" "$address" cat <"$tmp/original" >"$tmp/copy"
	expect_same_file "$tmp/copy" "$tmp/original"
	expect_carried 50 "$(link_payload)"
}

# scp_copies ENDS LINK
scp_copies()
{
	ends_create "$@"
	sshd_start
	as_client scp -F "$tmp/ssh_config" "$tmp/original" "$host:$tmp/there"
	as_client scp -F "$tmp/ssh_config" "$host:$tmp/there" "$tmp/back"
	expect_same_file "$tmp/back" "$tmp/original"
	expect_carried 50 "$(link_payload)"
}

# telnet leaves at the end of its input, so that waits for the last line of output.
telnet_type()
{
	wait_for 120 grep -qs ready "$tmp/screen"
	echo "$1"
	wait_for 300 grep -q "^$1"$'\r*$' "$tmp/screen"
}

# telnet_session LINK: the server is a static program, so only the client has the library.
telnet_session()
{
	local lines=50000

	ends_create client "$1"
	cat >"$tmp/login" <<-'EOF'
		#!/bin/sh
		stty -echo
		echo ready
		while read -r count; do seq "$count"; done
	EOF
	chmod +x "$tmp/login"
	serve tcp 23 busybox telnetd -F -f /dev/null -l "$tmp/login"
	telnet_type $lines | as_client inetutils-telnet "$address" >"$tmp/screen" 2>&1
	tr -d '\r' <"$tmp/screen" | grep -x '[0-9][0-9]*' | tail -n $lines | cmp - <(seq $lines)
	expect_carried 50 "$(link_payload)"
}

# ftp_copies LINK
ftp_copies()
{
	ends_create both "$1"
	chmod 755 "$tmp"
	install -d -o ftp "$tmp/incoming"
	random_file "$tmp/original" $((16 << 20))
	printf '%s\n' listen=YES anonymous_enable=YES "anon_root=$tmp" write_enable=YES \
		anon_upload_enable=YES anon_umask=022 "secure_chroot_dir=$tmp/empty" \
		>"$tmp/vsftpd.conf"
	mkdir "$tmp/empty"
	serve tcp 21 vsftpd "$tmp/vsftpd.conf"
	as_client tnftp -a -V "$address" >"$tmp/report" <<-EOF
		binary
		put $tmp/original incoming/there
		get incoming/there $tmp/back
	EOF
	expect_same_file "$tmp/back" "$tmp/original"
	# vsftpd installs a seccomp filter, and so has plain sockets.
	expect_carried_in "$client" 50 "$(link_payload)"
}

# x11_compare COMMAND...: it must print the same over TCP as over the local socket.
x11_compare()
{
	DISPLAY=$address:$display as_client "$@" >"$tmp/remote"
	DISPLAY=:$display "$@" >"$tmp/local"
	expect_at_least "the size of the output of $1" "$(wc -c <"$tmp/local")" 1000
	expect_same_file "$tmp/remote" "$tmp/local"
}

# x11_clients ENDS LINK
x11_clients()
{
	local display=47 text

	ends_create "$@"
	# -retro gives the root window a pattern.
	serve tcp $((6000 + display)) Xvfb :$display -listen tcp -ac -noreset -retro -nocursor \
		-nolock -extension GLX -screen 0 1280x1024x24
	text=$(seq -s , 10000)
	DISPLAY=$address:$display as_client xprop -root -format TEXT 8s -set TEXT "$text"
	expect_equal "the property" "$(DISPLAY=:$display xprop -root -notype TEXT)" \
		"TEXT = \"$text\""
	x11_compare xlsatoms
	x11_compare xwd -root -silent
	expect_carried 50 "$(link_payload)"
}

run_cases \
	{,"as_packets "}"ssh_echoes both veth4" \
	"scp_copies both veth6" \
	"telnet_session veth4" \
	"ftp_copies veth4" \
	"x11_clients both veth4"
