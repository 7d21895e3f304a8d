# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# An nginx with two workers and Debian's settings, and curl to fetch from it.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# nginx_configure LOG: requests are logged in $tmp/LOG.
nginx_configure()
{
	cat >"$tmp/nginx.conf" <<-EOF
		daemon off;
		user www-data;
		worker_processes 2;
		pid $tmp/nginx.pid;
		events {}
		http {
			sendfile on;
			tcp_nopush on;
			access_log $tmp/$1;
			ssl_certificate $tmp/certificate;
			ssl_certificate_key $tmp/key;
			server {
				listen $host:80;
				listen $host:443 ssl;
				root $tmp/www;
			}
		}
	EOF
}

# Serves $tmp/www, where "small" is a short page, on ports 80 and 443.
nginx_start()
{
	chmod 755 "$tmp"
	mkdir "$tmp/www"
	seq 200 >"$tmp/www/small"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nginx \
		-addext "subjectAltName=IP:$address" -keyout "$tmp/key" -out "$tmp/certificate" \
		2>"$tmp/openssl" || fail "$(<"$tmp/openssl")"
	nginx_configure access.log
	serve tcp 443 nginx -e stderr -c "$tmp/nginx.conf"
}

# curl_fetch URL FILE...: get these files of $tmp/www, in turn, over one connection.
curl_fetch()
{
	local copy=$tmp/copy.$BASHPID files=("${@:2}")

	as_client curl --disable --silent --show-error --fail --cacert "$tmp/certificate" \
		"${files[@]/#/$1/}" >"$copy"
	cat "${files[@]/#/$tmp/www/}" >"$copy.expected"
	expect_same_file "$copy" "$copy.expected"
}

# curl_fetch_small URL CONNECTIONS: 400 requests on each, all connections at once.
curl_fetch_small()
{
	local files pids=()

	mapfile -t files < <(yes small | head -n 400 || true)
	for _ in $(seq "$2"); do
		curl_fetch "$1" "${files[@]}" &
		pids+=($!)
	done
	wait_for_jobs "${pids[@]}"
}
