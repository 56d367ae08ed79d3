#!/usr/bin/env python3
"""connect_proxy.py [USER:PASSWORD] is an HTTP proxy on loopback that knows one name.

It takes cache.invalid to mean 127.0.0.1, and refuses every other host. It prints its own port, and
then the target of each request.
"""
import base64
import http.server
import select
import socket
import sys


class Tunnel(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        print(self.path, flush=True)
        host, _, port = self.path.rpartition(":")
        wanted = ["Basic " + base64.b64encode(login.encode()).decode() for login in sys.argv[1:]]
        if wanted and self.headers["Proxy-Authorization"] not in wanted:
            return self.send_error(407)
        if host != "cache.invalid":
            return self.send_error(403)
        with socket.create_connection(("127.0.0.1", int(port))) as server:
            self.send_response(200)
            self.end_headers()
            self.relay({self.connection: server, server: self.connection})

    @staticmethod
    def relay(peers):
        while True:
            source = select.select(list(peers), [], [])[0][0]
            data = source.recv(1 << 16)
            if not data:
                return
            peers[source].sendall(data)


proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tunnel)
print(proxy.server_port, flush=True)
proxy.serve_forever()
