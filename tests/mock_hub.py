"""A Hugging Face hub on loopback, which holds one file."""

import hashlib
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REVISION = "0123456789" * 4
ADDRESS = f"hf://maker/voices@{REVISION}/onnx/tiny.onnx"


@contextmanager
def mock_hub(content, directory, paths=(f"/maker/voices/resolve/{REVISION}/onnx/tiny.onnx",)):
    """Gives the environment of a client whose home and cache lie in `directory`, and the requests as they come."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path, self.headers["User-Agent"]))
            is_found = self.path in paths
            self.send_response(200 if is_found else 404)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content) if is_found else 0))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content if self.path in paths else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        (directory / "home").mkdir(exist_ok=True)
        env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "ORT_", "XDG_"))}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(directory / "hub")}
        try:
            yield env | {"HOME": str(directory / "home"), "no_proxy": "127.0.0.1"}, requests
        finally:
            server.shutdown()
