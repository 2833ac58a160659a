"""Everything that this layer raises is a KubeError."""


class KubeError(Exception):
    pass


class NotConfigured(KubeError):
    """There is no usable kubeconfig or service account."""


class Unreachable(KubeError):
    """No answer came, so a write may or may not have happened."""


class ApiError(KubeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """The object already exists, or has changed since it was read."""


class Invalid(ApiError):
    """The message names the field."""


def api_error(status: int, message: str) -> ApiError:
    kinds = {400: Invalid, 403: Forbidden, 404: NotFound, 409: Conflict, 413: Invalid, 422: Invalid}
    return kinds.get(status, ApiError)(status, message)
