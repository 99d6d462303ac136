"""What reviews share: each is an object that is posted as a question, and never stored."""

from apiplane.api.objects import Json, copy_fields
from apiplane.api.request import Request
from apiplane.api.tasks import weighed
from apiplane.rest.options import check_write_options
from apiplane.rest.proposals import propose
from apiplane.rest.service import RestService


async def read_review(request: Request, service: RestService) -> Json:
    check_write_options(request)
    review = await weighed(len(request.body), propose, service.resolve(request), request, None)
    copy_fields({}, review["metadata"], ("uid", "creationTimestamp"))
    return await service.admit(request, review)
