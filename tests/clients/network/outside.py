"""The outside world: registries, a forge and an API over TLS, and a proxy of the user's own.

It serves the files in its working folder, and adds each request that reaches it to `log`.
"""

import hashlib
import io
import json
import os
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ADDRESS = "10.9.9.9"
POSTINSTALL = "curl -s https://cdn.test/binary > got; curl -s -d x https://api.test/installed"


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def npm_package(name, **fields):
    manifest = {"name": name, "version": "1.0.0", **fields}
    files = {"package.json": json.dumps(manifest), "index.js": "console.log('NODE', 42)"}
    archive = tarred({f"package/{name}": text for name, text in files.items()})
    dist = {
        "tarball": f"https://registry.test/{name}.tgz",
        "shasum": hashlib.sha1(archive).hexdigest(),
    }
    versions = {"1.0.0": {**manifest, "dist": dist}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {f"/{name}": json.dumps(listing), f"/{name}.tgz": archive}


WHEEL = "answer-1.0-py3-none-any.whl"
CRATE = tarred(
    {
        "answer-1.0.0/Cargo.toml": '[package]\nname = "answer"\nversion = "1.0.0"',
        "answer-1.0.0/src/lib.rs": "pub const IT: u8 = 42;",
    }
)
CRATE_ENTRY = {"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
FILES = {
    **npm_package("answer"),
    **npm_package("noisy", scripts={"postinstall": POSTINSTALL}),
    "/simple/answer/": f'<!DOCTYPE html><a href="https://cdn.test/{WHEEL}">{WHEEL}</a>',
    f"/{WHEEL}": zipped(
        {
            "answer.py": "print('PYTHON', 42)",
            "answer-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
            "answer-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "answer-1.0.dist-info/RECORD": "",
        }
    ),
    "/config.json": json.dumps({"dl": "https://cdn.test/crates"}),
    "/an/sw/answer": json.dumps({**CRATE_ENTRY, "cksum": hashlib.sha256(CRATE).hexdigest()}),
    "/crates/answer/1.0.0/download": CRATE,
    "/a.test/answer/@v/list": "v1.0.0",
    "/a.test/answer/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
    "/a.test/answer/@v/v1.0.0.mod": "module a.test/answer",
    "/a.test/answer/@v/v1.0.0.zip": zipped({"a.test/answer@v1.0.0/a.go": "package answer"}),
    "/api/graphql": '{"data": {"viewer": "GRAPH"}}',
    "/api/v3/user": '{"login": "USER"}',
    "/-/npm/v1/security/advisories/bulk": "{}",
    "/binary": "BINARY",
    "/data": "DATA",
}


class Logging(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def parse_request(self):
        is_valid = super().parse_request()
        with Path("log").open("a") as log:
            print(self.command, self.headers["Host"], self.path, file=log)
        return is_valid

    def log_message(self, *_):
        pass


class Site(Logging):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path, _, query = self.path.partition("?")
        if path.startswith("/repo.git/"):
            self.answer(200, *self.git(path, query, body))
        elif path == "/moved":
            self.answer(302, {"Location": "https://cdn.test/binary"}, "")
        else:
            kind = "text/html" if path.endswith("/") else "application/json"
            self.answer(200 if path in FILES else 404, {"Content-Type": kind}, FILES.get(path, ""))

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def git(self, path, query, body):
        variables = {
            "GIT_PROJECT_ROOT": Path.cwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REMOTE_USER": "anyone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=body, env=os.environ | variables
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return dict(line.split(": ", 1) for line in head.decode().splitlines()), body

    def answer(self, status, headers, body):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


class Proxy(Logging):
    def do_CONNECT(self):
        def copy(source, target):
            while data := source.recv(1 << 16):
                target.sendall(data)

        if not self.path.endswith(".test:443"):
            return self.send_error(403)
        site = socket.create_connection((ADDRESS, 443))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=copy, args=(site, self.connection)).start()
        copy(self.connection, site)


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("site.pem", "site.key")
servers = [
    ThreadingHTTPServer(*it)
    for it in [((ADDRESS, 443), Site), (("", 80), Site), ((ADDRESS, 3128), Proxy)]
]
servers[0].socket = tls.wrap_socket(servers[0].socket, server_side=True)
for server in servers:
    threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
