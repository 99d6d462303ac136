"""One key that moves with every change to the cluster's webhooks, policies or initializers.

Each admitted write compares it, so no replica stores anything under a configuration that is over.
"""

from apiplane.rest.behavior import Write
from apiplane.storage.contract import ABSENT, Step
from apiplane.storage.record import Key, encode_document
from apiserver.kinds.declared import Declared

EPOCHS = ("apiplane.dev", "epochs")
"""The group and plural of a store that no resource serves."""
EPOCH = Key("", "admission")
_DOCUMENT = encode_document({"metadata": {"name": EPOCH.name}})


class AdmissionConfiguration(Declared):
    unconditional_update = False
    any_finalizer = True
    has_generation = True

    async def reserve(self, write: Write) -> None:
        if write.request.subresource:
            return
        storage = self.storages(*EPOCHS)
        record = await storage.guess(EPOCH)
        write.along.append(Step(storage, EPOCH, record.version if record else ABSENT, _DOCUMENT))
