"""mock_aws.py FOLDER is an HTTP server on loopback whose answers a test scripts. It stands for
sources of credentials, and for buckets that misbehave. It writes its URL to FOLDER/url.

Each line of FOLDER/rules is a JSON object, and the first whose `on` matches "METHOD PATH" answers:
  on        a regular expression
  has       another, which a line "name: value" of the request's headers must match
  times     how often the rule applies; by default always
  status, headers, body      in `body`, {count} is the number of the request in FOLDER/requests,
            and {in N} the time N seconds from now
  file      the body's file
  touch     a file to make first
  then      "hang_up" or "stay_silent" instead of answering; after the body, "break_off",
            "go_on" for ever, or "drip" for ever
Each request is a line of JSON in FOLDER/requests.
"""
import collections
import datetime
import http.server
import json
import pathlib
import re
import sys
import threading
import time

folder = pathlib.Path(sys.argv[1])
lock = threading.Lock()
uses = collections.Counter()


def time_in(match):
    then = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=int(match[1]))
    return then.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def choose(request):
    with lock, open(folder / "requests", "a") as log:
        print(json.dumps(request), file=log)
        uses["all"] += 1
        for line in (folder / "rules").read_text().splitlines():
            rule = json.loads(line)
            if (re.search(rule["on"], request["line"])
                    and any(re.search(rule.get("has", ""), f"{name}: {value}")
                            for name, value in request["headers"].items())
                    and uses[line] < rule.get("times", sys.maxsize)):
                uses[line] += 1
                return rule, uses["all"]
    return {"status": 418}, 0


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        rule, count = choose({
            "line": f"{self.command} {self.path}",
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": sent[:4096].decode("latin-1")})
        then = rule.get("then")
        self.close_connection = bool(then)
        if "touch" in rule:
            pathlib.Path(rule["touch"]).touch()
        if then == "stay_silent":
            self.rfile.read()
        if then in ("hang_up", "stay_silent"):
            return
        text = re.sub(r"\{in (-?\d+)\}", time_in, rule.get("body", ""))
        body = text.replace("{count}", str(count)).encode()
        if "file" in rule:
            body = pathlib.Path(rule["file"]).read_bytes()
        self.send_response(rule.get("status", 200))
        for name, value in rule.get("headers", {}).items():
            self.send_header(name, value)
        if then not in ("go_on", "drip"):
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:len(body) // 2] if then == "break_off" else body)
        while then in ("go_on", "drip"):
            self.wfile.write(b" " * (1 if then == "drip" else 1 << 16))
            time.sleep(0.02 if then == "drip" else 0)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = answer

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
(folder / "url").write_text(f"http://127.0.0.1:{server.server_port}")
server.serve_forever()
