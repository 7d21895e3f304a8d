#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make install" into a directory. full/host/install.sh installs for real.

# shellcheck source=selftests/support/lib.sh
. "$(dirname "$0")/../support/lib.sh"

read -r kernel _ <<<"${RUNNER_KERNELS:-6.12}"

# stage TARGET
stage()
{
	root="$tmp/a root"
	prefix=$root/opt/net
	env -u MAKEFLAGS make -s -C "$checkout" DESTDIR="$root" PREFIX=/opt/net KVER="$kernel" "$1"
}

installs_and_uninstalls()
{
	local version call

	stage install
	version=$("$prefix/bin/splitstack" --version)
	version=${version#* }
	expect_equal "the module's version" \
		"$(/sbin/modinfo -F version "$root"/lib/modules/*/updates/splitstack.ko)" "$version"
	expect_equal "pkg-config's version" \
		"$(pkg-config --with-path="$prefix/lib/pkgconfig" --modversion splitstack)" "$version"
	grep -q "^splitstack ($version)" "$checkout/debian/changelog"
	"$prefix/bin/splitstack" run grep -qF "$prefix/lib/libsplitstack.so.$version" /proc/self/maps
	"$prefix/bin/splitstack" bench --help >/dev/null
	for call in $(nm -D --defined-only "$prefix/lib/libsplitstack.so" | grep -o 'splitstack_\w*'); do
		grep -q "$call(" "$prefix/share/man/man3/$call.3"
	done
	printf '#include <%s.h>\n' splitstack libsplitstack |
		cc -std=c99 -Wall -Werror -fsyntax-only -I"$prefix/include" -xc -

	stage uninstall
	expect_equal "what is left" "$(find "$root" ! -type d -o -name '*splitstack*')" ""
}

# "make deb" builds in a copy of these, and only the long tests run it.
package_sources_suffice()
{
	local sources

	# shellcheck disable=SC2016 # for make
	read -ra sources < <(env -u MAKEFLAGS make -s -C "$checkout" \
		--eval 'sources: ; @echo $(PACKAGE_SOURCES)' sources)
	cp -r "${sources[@]/#/$checkout/}" "$tmp"
	env -u MAKEFLAGS -u SPLITSTACK_BUILD make -n -C "$tmp" install-user install-dkms >/dev/null
}

# offered WORD...: what bash offers for the last word after "splitstack".
offered()
{
	# shellcheck disable=SC2016 # the inner shell expands them
	bash -c '. /usr/share/bash-completion/bash_completion; . "$0"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
		COMP_POINT=${#COMP_LINE}
		_splitstack "$1" 2>/dev/null
		printf "%s\n" "${COMPREPLY[@]}" | sort -u | xargs' \
		"$checkout/dist/completion.sh" "$splitstack" "$@"
}

completes()
{
	expect_equal "commands" "$(offered d)" "detach disable doctor"
	expect_equal "options" "$(offered ls --p)" "--pid --port"
	expect_equal "switches" "$(offered run --spin 5 --no-d)" "--no-direct"
	expect_equal "a value" "$(offered run --spin '')" ""
	expect_equal "a program" "$(offered run --only 80 --eager sha256su)" "sha256sum"
}

# Every flag and variable in a command's help is in its man page.
man_page_is_complete()
{
	local command word

	for command in run attach detach ls stat doctor compare recall; do
		for word in $("$splitstack" help $command | grep -oE -- '--[a-z-]+|SPLITSTACK_\w+'); do
			word=${word/--no-/--}
			grep -qF -- "${word//-/\\-}" "$checkout/Documentation/man/splitstack.1" ||
				fail "splitstack(1) lacks $word"
		done
	done
}

run_cases installs_and_uninstalls package_sources_suffice completes man_page_is_complete
