"""The default address counts only if this user or root listens there."""

import os
import subprocess
import sys

import pytest

from nsd_client import Client, _cluster
from nsd_client.errors import Forbidden

SERVER = """
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b'HTTP/1.0 200 OK\\r\\n\\r\\n{"cluster_id":"","servers":[]}')
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
os.setuid(int(sys.argv[1]))
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("uid", [0, 54321])
def test_default_address(uid, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", SERVER, str(uid)], stdout=subprocess.PIPE) as server:
        try:
            addr = f"127.0.0.1:{int(server.stdout.readline())}"
            monkeypatch.setattr(_cluster, "DEFAULT_ADDR", addr)
            monkeypatch.delenv("NSD_ADDR", raising=False)
            assert Client(addr).whoami()
            assert Client(token="secret").whoami()
            if uid == 0:
                assert Client().whoami()
            else:
                with pytest.raises(Forbidden, match=r"another user \(54321\)"):
                    Client().whoami()
        finally:
            server.kill()
