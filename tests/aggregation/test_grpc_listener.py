import socket
from concurrent.futures import ThreadPoolExecutor

from apiplane.api.apiservice import URL_ANNOTATION, Address


def test_it_survives_many_connections_at_once(server, api, start_extension):
    extension = start_extension(server, "grpc")
    _, *address = Address.parse(extension.annotations[URL_ANNOTATION])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: socket.create_connection(tuple(address)).close(), range(1000)))
    assert api.list(extension.manifest("any")).status == 200
    assert extension.process.poll() is None
