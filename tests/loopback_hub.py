"""A stand-in for the Hugging Face Hub, on this machine, that takes uploads."""

import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Hub(BaseHTTPRequestHandler):
    """The routes that `push_to_hub` uses."""

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_HEAD(self):
        self.reply(404, b"", X_Error_Code="EntryNotFound")

    do_GET = do_HEAD

    def do_POST(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"])), f"{self.server.url}/owner/name"
        self.server.posts.append((self.path, body))
        answer = {"url": url, "commitUrl": f"{url}/commit/{'0' * 40}", "commitOid": "0" * 40}
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            answer = {"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]}
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    (self.server.folder / line["value"]["path"]).write_bytes(base64.b64decode(line["value"]["content"]))
        self.reply(200, json.dumps(answer).encode())

    def log_message(self, *args):
        pass


def run_against_hub(script, folder):
    """Run Python in `folder`, in a fresh process whose Hub stores all uploads in `folder/hub`. Returns its requests."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url, server.folder, server.posts = f"http://127.0.0.1:{server.server_port}", folder / "hub", []
        server.folder.mkdir()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": server.url, "HF_TOKEN": "dummy", "HF_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "0"}
        env |= {"HF_HUB_DISABLE_XET": "1", "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        run = subprocess.run([sys.executable, "-c", script], cwd=folder, env=os.environ | env, capture_output=True)
        server.shutdown()
    assert run.returncode == 0, run.stderr.decode()[-3000:]
    return server.posts
