"""A client that lacks its CA does not send its token in plain text."""

import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nsd_client import Client, _server, errors


@pytest.mark.parametrize("secure", [False, True])
def test_the_token_goes_only_to_a_plain_server(secure, monkeypatch):
    tokens = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.add(self.headers["Authorization"])
            status = b"400 Bad Request" if secure else b"200 OK"  # as an HTTPS server answers
            self.wfile.write(b'HTTP/1.0 %s\r\n\r\n{"cluster_id":"","servers":[]}' % status)

    monkeypatch.setattr(_server, "_LOOPBACK", re.compile("nothing"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            client = Client(f"127.0.0.1:{server.server_port}", token="secret", timeout=0.2)
            if secure:
                with pytest.raises(errors.Unavailable, match="tls_ca"):
                    client.whoami()
            else:
                client.whoami()
        finally:
            server.shutdown()
    assert ("Bearer secret" in tokens) != secure
