from injection import inject

from apiplane import Review, Webhook

webhook = Webhook("sidecar.example.com")


@webhook.mutate("v1", "pods")
async def add_proxy(pod: dict, review: Review) -> None:
    await inject(pod, review.client)


webhook.run()
