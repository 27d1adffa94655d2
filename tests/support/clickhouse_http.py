"""A stand-in for a ClickHouse server: its HTTP interface, in front of the real embedded engine.

Run as a program with a data folder. It prints its port, and fails every query while the file `down` is there.
"""

import base64
import io
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from threading import Lock
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

USER, PASSWORD = "writer", "p@ss word"
CODECS = {"lz4": "lz4.frame", "zstd": "compression.zstd", "gzip": "gzip"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, query = self.body(), dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if encoding := self.headers["Content-Encoding"]:
            body = import_module(CODECS[encoding]).open(io.BytesIO(body)).read()
        try:
            if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
                raise PermissionError("Code: 516. Authentication failed")
            if (folder / "down").exists():
                raise OSError("Code: 243. Cannot reserve space")
            with lock:
                status, answer = 200, execute(query.get("query", "").encode() + body, query)
        except Exception as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *args):
        pass


def execute(text, query):
    session.query(f"USE {query.get('database', 'default')}")
    if text.startswith(b"INSERT"):
        statement, _, data = text.partition(b"FORMAT Native\n")
        (folder / "block").write_bytes(data)
        text = statement + f"FROM INFILE '{folder / 'block'}' FORMAT Native".encode()
    sql, _, form = text.decode().partition("\n FORMAT ")
    parameters = {name.removeprefix("param_"): value for name, value in query.items() if name.startswith("param_")}
    return session.query(sql, form or "TabSeparated", params=parameters).bytes()


if __name__ == "__main__":
    folder, lock = Path(sys.argv[1]), Lock()
    session = Session(str(folder / "engine"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
