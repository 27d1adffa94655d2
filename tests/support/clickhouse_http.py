"""A stand-in for a ClickHouse server: its HTTP interface, in front of the real embedded engine.

Run as a program with a data folder and perhaps a port, which it prints. While the file `down-DATABASE` is in that
folder, it fails every query of that database.

It has a cluster of one server. The engine runs Distributed tables but not ON CLUSTER, and it makes replicated tables
but can't write to them. So ON CLUSTER is cut out, and the tables are made plain. Only in the database `replicated`
are they made as asked, and there it passes over every change to them.

A table lags while the file `behind-DATABASE-TABLE` is there. SYSTEM SYNC REPLICA then runs the statement in that file,
which brings the missing rows, or fails if the file is empty.
"""

import base64
import email.policy
import io
import re
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

USER, PASSWORD, CLUSTER = "writer", "p@ss word", "west-1"
# Its two shards are the same table. So each row is read twice, but queries are planned as for several shards.
TWICE = "twice"
SHARD = "<shard><replica><host>127.0.0.1</host><port>9000</port></replica></shard>"
CODECS = {"lz4": "lz4.frame", "zstd": "compression.zstd", "gzip": "gzip"}
# With the last, the engine would look for its own server on the network.
NOT_FOR_THE_ENGINE = ("query", "client_protocol_version", "insert_quorum", "prefer_localhost_replica")
CONFIG = f"""<clickhouse>
    <zookeeper><implementation>testkeeper</implementation></zookeeper>
    <macros><shard>1</shard><replica>only</replica></macros>
    <tcp_port>9000</tcp_port>
    <remote_servers>
        <{CLUSTER}>{SHARD}</{CLUSTER}>
        <{TWICE}>{SHARD * 2}</{TWICE}>
    </remote_servers>
</clickhouse>"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ValueError):  # tests kill their collectors
            super().handle()

    def do_POST(self):
        body, query = self.body(), dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if encoding := self.headers["Content-Encoding"]:
            body = import_module(CODECS[encoding]).open(io.BytesIO(body)).read()
        if self.headers.get_content_type() == "multipart/form-data":
            body, query = b"", query | fields(self.headers["Content-Type"], body)
        try:
            if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
                raise PermissionError("Code: 516. Authentication failed")
            if (folder / f"down-{query.get('database')}").exists():
                raise OSError("Code: 243. Cannot reserve space")
            status, answer = 200, execute(query, body)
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


def fields(content_type, body):
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=email.policy.HTTP)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
        for part in form.iter_parts()
    }


def execute(query, body):
    text, database = query.get("query", "").encode() + b"\n" * ("query" in query) + body, query.get("database")
    parameters = {name.removeprefix("param_"): value for name, value in query.items() if name.startswith("param_")}
    ignored = {*NOT_FOR_THE_ENGINE, *CHDB_TRANSPORT_SETTINGS}
    settings = tuple((name, value) for name, value in query.items() if name not in ignored and name[:6] != "param_")
    try:
        connection = idle[database, settings].pop()
    except IndexError:
        connection = connect()
        connection.query(f"USE `{database or 'default'}`")
        for name, value in settings:
            connection.query(f"SET {name} = '{value}'")
    try:
        with tempfile.NamedTemporaryFile(dir=folder) as block:
            if inserting := re.match(rb"(INSERT[^\0]*?)FORMAT (\w+)\n", text):
                Path(block.name).write_bytes(text[inserting.end() :])
                text = b"%sFROM INFILE '%s' FORMAT %s" % (inserting[1], block.name.encode(), inserting[2])
            sql, _, form = text.decode().partition("\n FORMAT ")
            return connection.query(for_one_server(sql, database), form.strip() or "TSV", params=parameters).bytes()
    finally:
        idle[database, settings].append(connection)


def for_one_server(sql, database):
    if "ON CLUSTER" in (sql := re.sub(f"ON CLUSTER '({CLUSTER}|{TWICE})'", "", sql)):
        raise LookupError("Code: 701. Requested cluster not found")
    if chdb.engine_version.startswith("25."):  # embedded, it would wait for ever
        sql = re.sub(r"(?s)\A(\s*(?:--[^\n]*\s*)*DROP TABLE .*) SYNC\b", r"\1", sql)
    if syncing := re.fullmatch(r"SYSTEM SYNC REPLICA +`\w+`\.(\w+) LIGHTWEIGHT\s*", sql):
        if not (behind := folder / f"behind-{database}-{syncing[1]}").exists():
            return "SELECT 1"
        fetching = behind.read_text()
        if not fetching:
            raise TimeoutError("Code: 159. SYNC REPLICA: command timed out")
        behind.unlink()
        return fetching
    if database == "replicated":
        return "SELECT 1" if sql.startswith(("ALTER", "INSERT")) else sql
    return re.sub(r"Replicated(\w+)\('.*?', '\{replica}'(?:, )?", r"\1(", sql)


def connect():
    return chdb.connect(f"{folder / 'engine'}?config-file={folder / 'config.xml'}")


if __name__ == "__main__":
    import chdb
    from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS

    folder, idle = Path(sys.argv[1]), defaultdict(list)
    (folder / "config.xml").write_text(CONFIG)
    keeps_the_engine_running = connect()
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
