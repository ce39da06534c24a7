"""A real nginx on loopback, with TLS, set up by the very block that the docs give."""

import re
import socket
import ssl
import subprocess
from pathlib import Path

from support.tools import eventually, need

DOCS = Path(__file__).parents[2] / "docs" / "access.md"
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder, self.url, self.process = folder, f"https://127.0.0.1:{self.port}/", None
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1"
        files = "-keyout", "map.key", "-out", "map.crt"
        subprocess.run([need("openssl"), *request.split(), *files], cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=folder / "map.crt")

    def start(self, upstream_port):
        server = re.search(r"```nginx\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
        server = server.replace("listen 443", f"listen 127.0.0.1:{self.port}").replace(":8000", f":{upstream_port}")
        server = server.replace("/etc/ssl/rayfix", str(self.folder))
        paths = "".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)
        config = self.folder / "nginx.conf"
        config.write_text(f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {paths} {server} }}")
        self.process = subprocess.Popen([need("nginx"), "-p", self.folder, "-c", config, "-e", "stderr"])
        eventually(self._listening)

    def close(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _listening(self):
        assert self.process.poll() is None, "nginx stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
