"""A health check: `probe.py AUTHORITY PATH HOST...`.

It passes if some of the API servers take a connection, and all of those answer 200. It presents
the client certificate that lies beside AUTHORITY, if any. It runs every few seconds, and so leaves
out apiplane's client, which takes ten times as long to import.
"""

import os
import socket
import ssl
import sys

PORT, SERVER_NAME = 6443, "apiplane.internal"
CONNECT_SECONDS, ANSWER_SECONDS = 1, 5


def problem(authority: str, path: str, hosts: list[str]) -> str | None:
    context = ssl.create_default_context(cafile=authority)
    client = os.path.join(os.path.dirname(authority), "client")
    if os.path.exists(f"{client}.crt"):
        context.load_cert_chain(f"{client}.crt", f"{client}.key")
    answered = False
    for host in hosts:
        try:
            plain = socket.create_connection((host, PORT), CONNECT_SECONDS)
        except OSError:
            continue
        plain.settimeout(ANSWER_SECONDS)
        with context.wrap_socket(plain, server_hostname=SERVER_NAME) as connection:
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
        if head.split()[1:2] != [b"200"]:
            return f"{host}: {body.decode(errors='replace')}"
        answered = True
    return None if answered else f"no connection to {' or '.join(hosts)}"


if __name__ == "__main__":
    try:
        sys.exit(problem(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except OSError as error:
        sys.exit(str(error))
