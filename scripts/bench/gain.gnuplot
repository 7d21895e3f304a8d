# SPDX-License-Identifier: GPL-2.0
# The library's gain against the size of a reply, from the series that "report" writes.

set terminal svg size 720,380 font "sans,12" background "white" noenhanced
set encoding utf8
set output "gain.svg"

set title "A client and a server that do nothing but send and receive"
set xlabel "size of the reply"
set ylabel "requests for the same instructions"
set logscale x 2
set xrange [1:2**20]
set xtics ("1" 1, "16" 16, "256" 256, "1 KiB" 2**10, "4 KiB" 2**12, "16 KiB" 2**14, \
	"64 KiB" 2**16, "256 KiB" 2**18, "1 MiB" 2**20) font ",10"
set yrange [0:*]
set grid ytics linecolor rgb "#dddddd"

set format y "%.1f×"
set key bottom left Left reverse
set style data linespoints

plot "gain-trusting.dat" linecolor rgb "#009e73" linewidth 1.5 pointtype 5 pointsize 0.5 \
		title "ordinary host, with trust_established", \
	"gain-ordinary.dat" linecolor rgb "#0072b2" linewidth 2.5 pointtype 7 pointsize 0.5 \
		title "ordinary host", \
	"gain-bare.dat" with lines linecolor rgb "#999999" title "no firewall, DHCP or qdisc", \
	1 with lines linecolor rgb "#000000" dashtype 2 title "kernel sockets"
