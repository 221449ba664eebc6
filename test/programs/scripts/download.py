"""Has pip download a wheel of 2 MB, with its progress bar, from a server of our own on loopback."""

import http.server
import subprocess
import sys
import threading
import zipfile

name = "demo-1-py3-none-any.whl"
with zipfile.ZipFile(name, "w") as wheel:
    wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
    wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    wheel.writestr("demo.txt", bytes(2_000_000))


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Quiet)
threading.Thread(target=server.serve_forever, daemon=True).start()
flags = ["--isolated", "--no-index", "--no-cache-dir", "--disable-pip-version-check", "--dest=saved"]
address = f"http://127.0.0.1:{server.server_port}/{name}"
subprocess.run([sys.executable, "-m", "pip", "download", *flags, address], env={"TERM": "xterm", "LC_ALL": "C.UTF-8"}, timeout=50)
