#!/usr/bin/env python3
"""An OpenID Connect issuer and GitHub's token endpoint, on loopback. It signs with openssl.

    oidc_issuer.py KEYS [CERTIFICATE KEY]      KEYS is a folder of NAME.pem; the others turn on TLS

It works in the current folder, writes its URL to `url`, and adds each request's path to `requests`.

    GET /.well-known/openid-configuration      with the fields of `discovery.json`, if that is there
    GET /keys                                  the keys that the file `published` names
    GET /token?job=NAME&audience=AUDIENCE      as GitHub's, with the claims of NAME.json
    POST /mint                                 a token with the claims that are posted

In claims, `iat`, `nbf` and `exp` count from now, and null leaves one out. `header` has fields for
the token's header, and `signer` names another key than its `kid`. While the file `down` is there,
every GET fails, and while `slow` is there it waits.
"""
import base64
import hmac
import json
import ssl
import subprocess
import sys
import time
import uuid
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

REQUEST_TOKEN = "the-request-token"


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def openssl(*arguments, data=b""):
    return subprocess.check_output(["openssl", *arguments], input=data, stderr=subprocess.DEVNULL)


def key_file(name):
    return Path(sys.argv[1], f"{name}.pem")


@cache
def public_key(name):
    modulus = openssl("rsa", "-in", key_file(name), "-noout", "-modulus").decode().split("=")[1]
    return {"kty": "RSA", "use": "sig", "kid": name, "e": "AQAB",
            "n": encode(bytes.fromhex(modulus))}


def sign(algorithm, key, text):
    if algorithm == "none":
        return b""
    if algorithm == "HS256":  # With the public key as the secret.
        return hmac.digest(openssl("rsa", "-in", key_file(key), "-pubout"), text, "sha256")
    return openssl("dgst", "-sha256", "-sign", key_file(key), data=text)


def mint(url, given):
    claims = {"iss": url, "jti": str(uuid.uuid4()), "iat": 0, "nbf": -5, "exp": 300, **given}
    header = {"alg": "RS256", "typ": "JWT", "kid": "first", **claims.pop("header", {})}
    signer = claims.pop("signer", header["kid"])
    claims = {name: value for name, value in claims.items() if value is not None}
    now = int(time.time())
    for name in {"iat", "nbf", "exp"} & set(claims):
        claims[name] += now
    text = ".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    return f"{text}.{encode(sign(header['alg'], signer, text.encode()))}"


def read_json(name):
    return json.loads(Path(name).read_text()) if Path(name).exists() else {}


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=""):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        url, parts = self.server.url, urlsplit(self.path)
        query = dict(parse_qsl(parts.query))
        with open("requests", "a") as log:
            print(parts.path, file=log)
        while Path("slow").exists():
            time.sleep(0.02)
        if Path("down").exists():
            self.reply(501)
        elif parts.path == "/.well-known/openid-configuration":
            self.reply(200, {"issuer": url, "jwks_uri": f"{url}/keys",
                             **read_json("discovery.json")})
        elif parts.path == "/keys":
            self.reply(200, {"keys": list(map(public_key, Path("published").read_text().split()))})
        elif parts.path == "/token" and self.headers["Authorization"] == f"Bearer {REQUEST_TOKEN}":
            claims = {"aud": query["audience"], **read_json(f"{query['job']}.json")}
            self.reply(200, {"value": mint(url, claims)})
        else:
            self.reply(401)

    def do_POST(self):
        claims = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(200, mint(self.server.url, claims))

    def log_message(self, *_):
        pass


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"{'https' if sys.argv[2:] else 'http'}://127.0.0.1:{server.server_port}"
    if sys.argv[2:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[2:])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    Path("url").write_text(server.url)
    server.serve_forever()


if __name__ == "__main__":
    main()
