# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of programs.sh
# The README's figures: on an ordinary host, real programs and replies of every size.

app_serve()
{
	serve 8000 /usr/bin/python3 -SI "$checkout/scripts/bench/app.py" "$server_ip4" 8000
}

app_load()
{
	http_get 4 $((200 * scale)) "http://$server_ip4:8000/"
}

row_services_sweep()
{
	for host in ordinary trusting; do
		(row_sweep)
	done
}

row_services()
{
	for host in ordinary trusting; do
		(row_memcached)
		(row_redis)
		(redis_clients=50 compare_locally local_redis "redis GET over loopback" request)
		(row_nginx)
		(kilobytes=64 compare redis_values "redis GET of 64 KB, 10 clients" request)
		(compare app "a web application in Python" request)
		(row_connections)
	done
}
