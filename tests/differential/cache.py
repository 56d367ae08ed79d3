"""The Cubby under test: local stores, and perhaps a server on loopback that they share."""

import json
import os
import subprocess
import time

from result import PATIENCE


def wait_for(what, condition):
    deadline = time.monotonic() + PATIENCE
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return value


def json_lines(path):
    with open(path, errors="replace") as file:
        return [json.loads(line) for line in file if line.startswith("{") and line.endswith("\n")]


class Cache:
    def __init__(self, bin_dir, folder, environment):
        self.bin_dir, self.folder = bin_dir, folder
        self.launcher = (os.path.join(bin_dir, "cubby"),)
        self.log = os.path.join(folder, "calls")
        self.server_log = os.path.join(folder, "server.log")
        self.base = {**environment, "CUBBY_CONFIG": os.devnull, "CUBBY_LOG": self.log,
                     "CUBBY_IDLE_TIMEOUT": "120", "CUBBY_REMOTE_TIMEOUT": "60",
                     "CUBBY_FETCH_GRACE": "60", "CUBBY_EARLY_CUTOFF": "always",
                     "CUBBY_SHIP_SOURCES": "no", "CUBBYD_AUDIT_SHARE": "0"}
        self.server = None
        self.remote, self.cold_workers = {}, {}
        self.stores = {}  # The folder for each role: writer, reader or cold.
        self.made = 0

    def start_server(self, workers):
        with open(self.server_log, "w") as log:
            self.server = subprocess.Popen(
                [os.path.join(self.bin_dir, "cubbyd"), "--dir", os.path.join(self.folder, "server"),
                 "--listen", "127.0.0.1:0", "--workers", str(workers),
                 *["--namespaces", "cold=1G"] * bool(workers)],
                env=self.base, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def listening():
            if self.server.poll() is not None:
                raise RuntimeError(f"the server did not start: {json_lines(self.server_log)}")
            return self.server_events("listening")

        self.remote = {"CUBBY_REMOTE": "grpc://" + wait_for("the server", listening)[0]["address"]}
        if workers:
            self.remote["CUBBY_EXEC"] = "remote"
            # A worker's scratch folder has another name than a client's, which an object may show.
            self.cold_workers = {**self.remote, "CUBBY_NAMESPACE": "cold", "CUBBY_READ_ONLY": "yes"}

    def server_events(self, event):
        return [line for line in json_lines(self.server_log) if line.get("event") == event]

    def environment(self, role):
        if role not in self.stores:
            self.made += 1
            self.stores[role] = os.path.join(self.folder, f"store{self.made}")
        extra = {"writer": self.remote, "reader": {**self.remote, "CUBBY_READ_ONLY": "yes"},
                 "cold": {**self.cold_workers, "CUBBY_RECACHE": "yes"}}[role]
        return {**self.base, "CUBBY_DIR": self.stores[role], **extra}

    def command(self, role, *words):
        return subprocess.run([*self.launcher, *words], env=self.environment(role),
                              cwd=self.folder, capture_output=True, check=True).stdout

    def take_records(self):
        """The log's lines since the last time."""
        if not os.path.exists(self.log):
            return []
        records = json_lines(self.log)
        os.unlink(self.log)
        return records

    def finish_uploads(self):
        wait_for("uploads", lambda: not json.loads(
            self.command("writer", "stats", "--json"))["remote"]["uploads_pending"])

    def drop_store(self, role):
        """The role's next call has an empty store."""
        if role in self.stores:
            self.command(role, "stop")
            del self.stores[role]

    def close(self):
        try:
            for role in list(self.stores):
                self.drop_store(role)
        finally:
            if self.server:
                self.server.terminate()
                self.server.wait()
