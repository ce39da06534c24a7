"""When a period closes."""

from types import SimpleNamespace

import pytest

from rayfix.gateway.config import gateway_config
from rayfix.radio.example import example_site
from rayfix_firmware.gateway.core import Gateway


@pytest.mark.parametrize(("is_hearing", "closed_ms"), [(False, 1200), (True, 1600)])
def test_a_period_waits_for_packets_that_have_queued_up_but_not_for_ever(is_hearing, closed_ms):
    config, now_ms = gateway_config(None, example_site()) | {"grace_ms": 200}, 0
    gateway = Gateway(config, SimpleNamespace(fold=None, unpack=None, write_rows=None), None, lambda: now_ms, 0)
    while gateway.tags.oldest_open == 0:
        now_ms += 10
        gateway.work(now_ms, is_hearing)
    assert now_ms == closed_ms
