"""The webhook that both servers call."""

import os

from apiplane import Webhook

webhook = Webhook(os.environ["GROUP"])


@webhook.mutate(f"{os.environ['GROUP']}/v1", "widgets")
async def mark(widget, review):
    widget["metadata"]["annotations"] = {"seen-by": "webhook"}


webhook.run()
