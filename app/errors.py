"""What the service can refuse, each with a stable code. HTTP statuses are the API's business."""

import core


class ServiceError(Exception):
    """The root. Its message is shown to the caller."""

    code = "internal_error"


class InvalidRequest(ServiceError):
    """The request is malformed, or asks a model for what it cannot do."""

    code = "invalid_request"


class InvalidParameter(ServiceError):
    """An estimator's parameter is wrong."""

    code = "invalid_parameter"


class InvalidData(ServiceError):
    """The data cannot be read or used."""

    code = "invalid_data"


class KeyReused(ServiceError):
    """An idempotency key came with another request than its first."""

    code = "idempotency_key_reused"


class NotFound(ServiceError):
    """There is no such thing."""

    code = "not_found"


class Conflict(ServiceError):
    """The thing is in use, or in the wrong state."""

    code = "conflict"


class TooLarge(ServiceError):
    """A limit was passed."""

    code = "too_large"


class Unauthorized(ServiceError):
    """The key is absent or wrong."""

    code = "unauthorized"


class Forbidden(ServiceError):
    """The request comes from where it may not."""

    code = "forbidden"


class Unavailable(ServiceError):
    """A part of the service is down or full."""

    code = "unavailable"


class Outage(Unavailable):
    """The database or the store does not answer, so what failed may be tried again as it is."""


def as_service_error(error: core.CoreError) -> ServiceError:
    """The library's refusal in the service's terms."""
    if isinstance(error, core.FormatError):
        return Unavailable(str(error))
    if isinstance(error, core.TooLargeError):
        return TooLarge(f"{error} A job's memory is limited by FITSERVE_JOB_MEMORY_MB.")
    kind = InvalidParameter if isinstance(error, core.ParameterError) else InvalidData
    return kind(str(error))
