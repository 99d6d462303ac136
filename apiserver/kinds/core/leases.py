"""Leases."""

from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import at
from apiserver.kinds.checks import NON_NEGATIVE, POSITIVE, fields
from apiserver.kinds.declared import Declared


class Lease(Declared):
    create_on_update = True
    unconditional_update = False
    any_finalizer = True
    columns = (NAME, Column("Holder", at("spec.holderIdentity")), AGE)
    dropped = ("spec.strategy", "spec.preferredHolder")
    rules = fields(
        {"spec": fields({"leaseDurationSeconds": POSITIVE, "leaseTransitions": NON_NEGATIVE})}
    )
