"""The refusal that patch formats share."""

from apiplane.api.errors import ApiError


def misfit(message: str) -> ApiError:
    """A patch that does not fit the kind's structure.

    kube-apiserver never classified these: they reach clients as a 500 without a reason.
    """
    error = ApiError(message)
    error.reason = ""
    return error
