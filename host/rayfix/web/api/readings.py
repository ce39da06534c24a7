"""Plain readings, from any scanner."""

from pydantic import RootModel, SkipValidation
from starlette.exceptions import HTTPException

from rayfix import limits
from rayfix.inputs.readings import TOO_FAST, NoGatewayError, PlainReading, Receipt
from rayfix.service.station import Station
from rayfix.web.http import Endpoint


class _Readings(RootModel[SkipValidation[PlainReading | list[PlainReading]]]):
    """A reading, or a list of them. Each is checked by itself."""


def _take(station: Station, body: _Readings) -> Receipt:
    """Take what scanners have just heard. Only listed tags are tracked or logged."""
    try:
        receipt = station.intake.take(body.root)
    except NoGatewayError as error:
        station.intake.refuse(str(error), None)
        raise HTTPException(503, str(error)) from error
    if receipt.refused and not (receipt.accepted or receipt.unlisted):
        raise HTTPException(429 if receipt.errors[0].endswith(TOO_FAST) else 400, receipt.errors[0])
    return receipt


ENDPOINTS = [Endpoint("POST", "/api/readings", _take, Receipt, most_bytes=limits.READINGS_BODY_BYTES)]
