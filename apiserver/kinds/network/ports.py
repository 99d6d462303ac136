"""Ports, as Services and Endpoints list them."""

from apiplane.api import names
from apiserver.kinds.checks import PORT_NUMBER, REQUIRED, all_of, each, fields, named, one_of, when

PROTOCOL = one_of("SCTP", "TCP", "UDP")

_PORT = fields(
    {
        "name": named(names.dns_label),
        "port": PORT_NUMBER,
        "protocol": PROTOCOL,
        "appProtocol": named(names.qualified_name),
    }
)
NAMED_PORTS = all_of(
    each(_PORT), when(lambda ports: len(ports) > 1, each(fields({"name": REQUIRED})))
)
"""Only a lone port may go without a name."""
