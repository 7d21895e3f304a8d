# SPDX-License-Identifier: GPL-2.0
"""A web application that spends its time in its own code: app.py ADDRESS PORT."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Catalogue(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one write for each reply

    def do_GET(self) -> None:
        body = json.dumps([{"id": i, "name": f"item {i}"} for i in range(20)]).encode()
        self.send_response(200)
        self.send_header("Connection", "keep-alive")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Catalogue).serve_forever()
