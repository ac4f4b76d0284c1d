"""nginx, SeaweedFS and Azurite on loopback."""

import contextlib
import json
import re
import socket
import subprocess
import time
from types import SimpleNamespace

from manual import sample
from support import run, tool

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 512; }
http {
  log_format short '$server_port $request_method $uri $status $body_bytes_sent "$http_authorization$http_x_key"';
  access_log access.log short;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    listen 127.0.0.1:PLAIN; listen 127.0.0.1:OTHER; listen 127.0.0.1:SECURE ssl;
    ssl_certificate server.pem; ssl_certificate_key server.key;
    root www; sendfile on; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
    location /whole/ { alias www/; max_ranges 0; }
    location /lengthless/ { alias www/; ssi on; ssi_types *; ssi_last_modified on; }
    location /keyed/ { alias www/; if ($http_x_key != sesame-key) { return 403 "$http_x_key is no key"; } }
    location /basic/ { alias www/; auth_basic shards; auth_basic_user_file users; }
    location /signed/ { alias www/; if ($request_method != GET) { return 403; } if ($arg_sig !~ ^good) { return 403; } }
    location ~ ^/here/(.*) { return 302 /keyed/$1; }
    location ~ ^/away/(.*) { return 307 http://127.0.0.1:OTHER/$1; }
    location /loop/ { return 302 $uri; }
  }
}
"""


BALANCER = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  FROM_THE_MANUAL
}
"""


def free_ports(count):
    with contextlib.ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def listening(command, port, folder):
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            for _ in range(1200):
                assert process.poll() is None, (folder / "log").read_text()
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def write_certificates(folder):
    certify = [tool("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run(*certify, "-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-subj", "/CN=server"]
    run(*certify, *leaf, "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "server.key", "-out", "server.pem", cwd=folder)


@contextlib.contextmanager
def balancer(folder, places):
    """nginx with TLS before loader nodes. Its authority is ca.pem."""
    [port] = free_ports(1)
    settings = sample("nginx", "docs/nodes.md-0").replace("listen 443", f"listen 127.0.0.1:{port}")
    servers = "".join(rf"server {place}\1;" for place in places)
    settings = re.sub(r"server node-1:9000(.*?);.*;", servers, settings)
    (folder / "nginx.conf").write_text(BALANCER.replace("FROM_THE_MANUAL", settings))
    write_certificates(folder)
    with listening([tool("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, folder):
        yield f"https://127.0.0.1:{port}"


@contextlib.contextmanager
def nginx(folder):
    ports = dict(zip(["PLAIN", "OTHER", "SECURE"], free_ports(3), strict=True))
    config = NGINX
    for name, port in ports.items():
        config = config.replace(name, str(port))
    (folder / "nginx.conf").write_text(config)
    (folder / "users").write_text("me:{PLAIN}pass-word\n")
    (folder / "www").mkdir()
    write_certificates(folder)

    def take_log():
        """Each request since the last call: port, method, path, status, bytes and credentials."""
        time.sleep(0.05)
        lines = (folder / "access.log").read_text().splitlines()
        (folder / "access.log").write_text("")
        return [line.split(" ", 5) for line in lines]

    with listening([tool("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], ports["PLAIN"], folder):
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{ports['PLAIN']}",
            secure_url=f"https://127.0.0.1:{ports['SECURE']}",
            other_port=str(ports["OTHER"]),
            authority=folder / "ca.pem",
            www=folder / "www",
            take_log=take_log,
        )


@contextlib.contextmanager
def seaweedfs(folder):
    """It has the buckets "data", "bucket" and "public". Anyone may read the last."""
    keys = [{"accessKey": "KEY", "secretKey": "very-secret"}]
    identities = [
        {"name": "owner", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]},
        {"name": "anonymous", "actions": ["Read:public", "List:public"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = (
        "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=32"
    )
    flags += " -s3 -s3.port.iceberg=0 -s3.config=s3.json -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
    command = [tool("weed"), "server", *flags.split(), *(f"-{name}={port}" for name, port in ports.items())]
    url = f"http://127.0.0.1:{ports['s3.port']}"

    def curl(path, *arguments):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "KEY:very-secret", "--noproxy", "*"]
        return run(tool("curl"), "-fsS", *signed, *arguments, f"{url}/{path}").stdout

    with listening(command, ports["s3.port"], folder):
        for bucket in ("data", "bucket", "public"):
            curl(bucket, "-XPUT", "--retry", "20", "--retry-delay", "1", "--retry-all-errors")
        yield SimpleNamespace(url=url, curl=curl)


@contextlib.contextmanager
def azurite(folder, key):
    """It has the account "me". This gives its connection string."""
    [port] = free_ports(1)
    flags = "--blobHost 127.0.0.1 --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent"
    command = ["env", f"AZURITE_ACCOUNTS=me:{key}", tool("azurite"), *flags.split(), "--blobPort", str(port)]
    with listening(command, port, folder):
        yield f"AccountName=me;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/me;"
