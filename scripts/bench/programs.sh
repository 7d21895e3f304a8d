# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # "measure" sets $kind and $tmp
# Unmodified programs, run plain and under "splitstack run" by turns.
#
# A program is two functions. NAME_serve starts its servers. NAME_load runs its
# clients once, for a length in proportion to $scale, and prints the nanoseconds
# that an operation took.

# shellcheck source=scripts/netns.sh
. "$(dirname "${BASH_SOURCE[0]}")/../netns.sh"

stacks=(kernel library)
is_local=0
# What the namespaces have: one of netns_furnish's hosts, or "trusting", which is an ordinary
# one with trust_established. Its firewall opens $ports. Choose before stacks_create.
host=bare
ports=80-11211
declare -A clients servers

fail()
{
	echo "measure: $*" >&2
	exit 1
}

# stack_choose STACK: its namespaces, and what starts a program in each.
stack_choose()
{
	local launcher=() last_cpu=$(($(nproc) - 1))

	[ "$1" != library ] || launcher=("$splitstack" run --)
	client=${clients[$1]}
	server=${servers[$1]}
	client_home=$client
	((!is_local)) || client_home=$server
	at_client=(ip netns exec "$client_home" taskset -c "${cpus-0}" "${launcher[@]}")
	at_server=(ip netns exec "$server" taskset -c "${cpus-$last_cpu}" "${launcher[@]}")
}

# Each stack has its own pair of namespaces, so the kernel's never meets a session.
stacks_create()
{
	local netns_tag

	trap stacks_destroy EXIT
	for netns_tag in "${stacks[@]}"; do
		netns_create
		clients[$netns_tag]=$client
		servers[$netns_tag]=$server
		netns_furnish "$client" "${host/trusting/ordinary}" $ports
		netns_furnish "$server" "${host/trusting/ordinary}" $ports
	done
	[ "$host" != trusting ] || trust_established 1
}

stacks_destroy()
{
	local stack

	[ "$host" != trusting ] || trust_established 0
	disown -a
	for stack in "${!clients[@]}"; do
		stack_choose "$stack"
		netns_destroy
	done
}

# serve PORT COMMAND...
serve()
{
	"${at_server[@]}" "${@:2}" >>"$tmp/server.log" 2>&1 &
	wait_for 120 listening "$server" tcp "$1" || fail "$(<"$tmp/server.log")"
}

# load AWK_PROGRAM COMMAND...: run a client, and find the cost in what it prints.
load()
{
	local report

	report=$("${at_client[@]}" "${@:2}" 2>&1) || fail "$2 failed: $report"
	awk "$1"' END { if (!cost || errors) exit 1; printf "%.2f\n", cost }' <<<"$report" ||
		fail "$2 measured nothing, or met errors: $report"
}

# The share of the TCP payload on the library's link that it carried, at both ends.
share_carried()
{
	local headers=$((14 + 20 + 32)) total=0 namespace name

	stack_choose library
	for namespace in "$client" "$server"; do
		for name in tx_bytes rx_bytes; do
			total=$((total + $(counter "$namespace" $name)))
		done
	done
	inside "$server" cat /sys/class/net/veth0/statistics/{r,t}x_{bytes,packets} |
		awk -v headers=$headers -v total=$total '
			{ payload += NR % 2 ? $1 : -headers * $1 }
			END { printf "%.4f", total / 2 / payload }'
}

# compare PROGRAM TITLE OPERATION: the first turn only warms up, and is not recorded.
compare()
{
	local turns=3 turn order stack cost carried figures=
	local -A costs

	[ "$kind" = time ] || turns=1
	stacks_create
	for stack in "${stacks[@]}"; do
		stack_choose "$stack"
		"$1_serve"
		scale=1 "$1_load" >/dev/null
	done
	for ((turn = 0; turn < turns; turn++)); do
		for order in "${!stacks[@]}"; do
			stack=${stacks[(turn + order) % ${#stacks[@]}]}
			stack_choose "$stack"
			cost=$(scale=10 "$1_load")
			costs[$stack]+=${costs[$stack]+, }$cost
		done
	done
	carried=$(if ((is_local)); then share_by_shortcut; else share_carried; fi)
	for stack in "${stacks[@]}"; do
		figures+=", \"$stack\": [${costs[$stack]}]"
	done
	record "\"title\": \"$2\", \"host\": \"$host\", \"operation\": \"$3\", \
\"carried\": $carried$figures"
}

# redis_serve [OPTION...]
# shellcheck disable=SC2120 # local.sh has options
redis_serve()
{
	serve 6379 redis-server --bind "$server_ip4" --protected-mode no --dir "$tmp" \
		--dbfilename "$server.rdb" "$@"
	inside "$client_home" redis-cli -h "$server_ip4" set key:__rand_int__ abc >/dev/null
}

# redis_get REQUESTS OPTION...
redis_get()
{
	# shellcheck disable=SC2016 # for awk
	load '/^"GET"/ { split($0, fields, "\""); cost = 1e9 / fields[4] }' \
		redis-benchmark -h "$server_ip4" -t get --csv -n "$@"
}

redis_load()
{
	redis_get $((2000 * scale)) -c 50
}

row_redis()
{
	compare redis "redis GET, 50 clients" request
}

redis_saved_serve()
{
	redis_serve
}

redis_has_saved()
{
	[[ $(inside "$client" redis-cli -h "$server_ip4" info persistence) == \
		*rdb_bgsave_in_progress:0* ]] && [ -f "$tmp/$server.rdb" ]
}

# The server forks to save, once, at the end of the warm-up.
redis_saved_load()
{
	redis_get $(((500 + 30 * redis_clients) * scale)) -c "$redis_clients"
	((scale == 1 && saves)) || return 0
	inside "$client" redis-cli -h "$server_ip4" bgsave
	wait_for 120 redis_has_saved
}

# One client shows the cost of each epoll_wait, which fifty share.
row_redis_saved()
{
	local redis_clients=1 saves=1

	(saves=0 compare redis_saved "redis GET, one client" request)
	(compare redis_saved "redis GET, one client, after a save" request)
	(redis_clients=50 compare redis_saved "redis GET, 50 clients, after a save" request)
}

redis_values_serve()
{
	redis_serve
	inside "$client" redis-cli -h "$server_ip4" setrange key:__rand_int__ \
		$((kilobytes * 1000 - 1)) x >/dev/null
}

redis_values_load()
{
	redis_get $((6400 * scale / kilobytes)) -c 10
}

row_redis_values()
{
	local kilobytes

	for kilobytes in 16 64; do
		(compare redis_values "redis GET of $kilobytes KB, 10 clients" request)
	done
}

connections_serve()
{
	redis_serve
}

connections_load()
{
	redis_get $((200 * scale)) -c 10 -k 0
}

row_connections()
{
	compare connections "redis GET, one for each connection" request
}

memcached_serve()
{
	serve 11211 memcached --user memcache --threads 1 --listen "$server_ip4"
}

memcached_load()
{
	# shellcheck disable=SC2016 # for awk
	load '/^Run time/ { cost = 1e9 / $7 } /ERROR/ { errors++ }' \
		memcaslap --servers "$server_ip4:11211" --threads 1 --concurrency 50 \
		--win_size 1k --fixed_size 64 --execute_number $((2000 * scale))
}

row_memcached()
{
	compare memcached "memcached, 50 clients" request
}

# nginx_configure LISTEN [DIRECTIVES]: Debian's settings for sending files, with no log.
nginx_configure()
{
	seq 200 >"$tmp/small"
	head -c 200000 /dev/zero >"$tmp/large"
	cat >"$tmp/nginx.conf" <<-EOF
		daemon off;
		user www-data;
		pid $tmp/$server.pid;
		events {}
		http {
			sendfile on;
			tcp_nopush on;
			access_log off;
			server {
				listen $1;
				root $tmp;
				${2-}
			}
		}
	EOF
}

nginx_serve()
{
	nginx_configure "$server_ip4:80"
	serve 80 nginx -e stderr -c "$tmp/nginx.conf"
}

# http_get CLIENTS REQUESTS URL
http_get()
{
	# shellcheck disable=SC2016 # for awk
	load '/^Requests per second/ { cost = 1e9 / $4 } /^(Failed|Non-2xx)/ { errors += $3 }' \
		ab -k -c "$1" -n "$2" "$3"
}

nginx_load()
{
	http_get 20 $((1000 * scale)) "http://$server_ip4/small"
}

row_nginx()
{
	compare nginx "nginx keep-alive, 20 clients" request
}

# A key and its certificate, in one file.
certificate_create()
{
	[ -f "$tmp/tls.pem" ] ||
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
			-subj /CN=bench -keyout - >"$tmp/tls.pem" 2>"$tmp/errors" ||
		fail "$(<"$tmp/errors")"
}

nginx_tls_serve()
{
	certificate_create
	nginx_configure "$server_ip4:443 ssl" \
		"ssl_certificate $tmp/tls.pem; ssl_certificate_key $tmp/tls.pem;"
	serve 443 nginx -e stderr -c "$tmp/nginx.conf"
}

# How long the guest's only CPU has not been idle.
busy_ns()
{
	awk '/^now at/ { now = $3 } /idle_sleeptime/ { printf "%.0f\n", now - $3; exit }' \
		/proc/timer_list | grep . || fail "/proc/timer_list does not give the idle time"
}

# tls_busy_ns REQUESTS
tls_busy_ns()
{
	local start

	start=$(busy_ns)
	http_get 2 "$1" "https://$server_ip4/large" >/dev/null
	echo $(($(busy_ns) - start))
}

# Starting ab and shaking hands take as long as 80 requests, so subtract a short run.
nginx_tls_load()
{
	local few=8 more=60 short long

	short=$(tls_busy_ns $few)
	((scale > 1)) || return 0
	long=$(tls_busy_ns $((few + more)))
	echo $(((long - short) / more))
}

row_nginx_tls()
{
	compare nginx_tls "nginx, 200 KB over TLS, 2 clients" request
}

# The nginx behind it is beside the clients, so that both of haproxy's sides cross the link.
haproxy_tls_serve()
{
	certificate_create
	nginx_configure "$client_ip4:80"
	"${at_client[@]}" nginx -e stderr -c "$tmp/nginx.conf" >>"$tmp/server.log" 2>&1 &
	wait_for 120 listening "$client" tcp 80 || fail "$(<"$tmp/server.log")"
	cat >"$tmp/haproxy.cfg" <<-EOF
		global
			maxconn 100
		listen relay
			mode http
			bind $server_ip4:443 ssl crt $tmp/tls.pem
			timeout connect 1m
			timeout client 1m
			timeout server 1m
			server nginx $client_ip4:80
	EOF
	serve 443 haproxy -db -f "$tmp/haproxy.cfg"
}

haproxy_tls_load()
{
	nginx_tls_load
}

row_haproxy_tls()
{
	compare haproxy_tls "haproxy, 200 KB over TLS, 2 clients" request
}

iperf3_serve()
{
	serve 5201 iperf3 --server --interval 0
}

iperf3_load()
{
	# The server closes its listener between tests.
	wait_for 120 listening "$server" tcp 5201
	# shellcheck disable=SC2016 # for awk
	load '/receiver$/ { cost = 1e9 / $7 }' \
		iperf3 --client "$server_ip4" --format K --bytes $((32 * scale))M
}

row_iperf3()
{
	compare iperf3 iperf3 KiB
}

# There are $pairs of sockperf, whose ends block in recvfrom.
sockperf_serve()
{
	local port

	for port in $(seq 11111 $((11110 + pairs))); do
		serve "$port" sockperf server --tcp --ip "$server_ip4" --port "$port"
	done
}

# sockperf_ping PORT: the mean time from one request to the next.
sockperf_ping()
{
	# shellcheck disable=SC2016 # for awk
	load '/\[Valid Duration\]/ { split($0, part, /[=;]/); cost = 1e9 * part[2] / part[6] }' \
		sockperf ping-pong --tcp --ip "$server_ip4" --port "$1" --time 2
}

sockperf_load()
{
	local port pids=() pid

	# It warms up by itself.
	((scale > 1)) || return 0
	: >"$tmp/costs"
	for port in $(seq 11111 $((11110 + pairs))); do
		sockperf_ping "$port" >>"$tmp/costs" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	awk '{ rate += 1 / $1 } END { printf "%.2f\n", 1 / rate }' "$tmp/costs"
}

row_blocking()
{
	pairs=1 compare sockperf "sockperf, a CPU for each end" "round trip"
}

row_crowded()
{
	cpus=0-$(($(nproc) - 1))
	pairs=$((2 * $(nproc))) compare sockperf "sockperf, four ends for each CPU" "round trip"
}

hogs_serve()
{
	sockperf_serve
}

hogs_load()
{
	local hogs=()

	for _ in $(seq $((4 * $(nproc)))); do
		while :; do :; done >/dev/null &
		hogs+=($!)
	done
	sockperf_load
	kill "${hogs[@]}"
}

row_hogs()
{
	pairs=1 compare hogs "sockperf, beside four busy loops for each CPU" "round trip"
}

# file_copy [LAUNCHER...]: the nanoseconds for one read and one write of 512 bytes.
file_copy()
{
	local blocks=20000

	"$@" dd if=/dev/zero of="$tmp/file" count=$blocks conv=notrunc 2>&1 |
		awk -F ', ' -v blocks=$blocks '/copied/ { printf "%.2f", 1e9 * $(NF - 1) / blocks }'
}

row_files()
{
	local plain preloaded

	file_copy "$splitstack" run -- >/dev/null
	plain=$(file_copy)
	preloaded=$(file_copy "$splitstack" run --)
	record "\"title\": \"dd, preloaded: a read and a write of 512 bytes\", \
\"kernel\": [$plain], \"library\": [$preloaded]"
}
