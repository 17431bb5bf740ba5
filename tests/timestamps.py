"""An RFC 3161 timestamp authority on loopback, whose replies are made by `openssl ts`."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

CERTIFICATE = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=Test/CN=Clock
-keyout key.pem -out clock.pem -addext basicConstraints=critical,CA:FALSE
-addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=critical,timeStamping"""
REPLY = "ts -reply -config tsa.cnf -section tsa -queryfile query -signer clock.pem -inkey key.pem"
CONFIG = """[tsa]
serial = serial
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256, sha384, sha512
"""


def openssl(command, folder):
    words = ["openssl", *command.split()]
    return subprocess.run(words, cwd=folder, check=True, capture_output=True).stdout


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        query = self.rfile.read(int(self.headers["Content-Length"]))
        (self.server.folder / "query").write_bytes(query)
        reply = openssl(REPLY, self.server.folder)
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/timestamp-reply")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def timestamp_authority(folder):
    """Yields the server, with its `url`, its `certificate`, and the `status` that it answers."""
    folder.mkdir()
    openssl(CERTIFICATE, folder)
    (folder / "tsa.cnf").write_text(CONFIG)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.status = folder, 200
        server.url = f"http://127.0.0.1:{server.server_port}/tsa"
        server.certificate = (folder / "clock.pem").read_text()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
