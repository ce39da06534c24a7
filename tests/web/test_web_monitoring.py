"""/healthz, /metrics and the OpenAPI document."""

import os
import time

from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from rayfix import drops
from rayfix.live import delivery
from rayfix.outputs.event_stream import EventStream
from rayfix.records import Contact, Health, Reading
from rayfix.service import metrics
from rayfix.web.server import ENDPOINTS
from support.tools import eventually
from support.web import fix


def scrape(server):
    text = server.request("GET", "/metrics").content.decode()
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def test_health_follows_whether_fixes_can_flow(quiet, monkeypatch):
    def health():
        answer = quiet.request("GET", "/healthz")
        return answer.status, answer.json()["status"]

    (gateway,), anchors = quiet.station.state.equipment.gateways, quiet.station.site.anchor_ids
    assert health() == (200, "ok")
    quiet.tell(*(Health(time.time(), anchor, False) for anchor in anchors))
    eventually(lambda: health() == (503, "not hearing"))
    quiet.tell(Health(time.time(), anchors[0], True))
    eventually(lambda: health() == (200, "ok"))
    figures = scrape(quiet)
    assert [figures[f"rayfix_anchor_up {anchor}"] for anchor in anchors[:2]] == [1, 0]
    quiet.tell(Contact(time.time(), gateway, False))
    eventually(lambda: health() == (503, "no gateway"))
    assert scrape(quiet)[f"rayfix_gateway_up {gateway}"] == scrape(quiet)["rayfix_healthy"] == 0
    monkeypatch.setattr(metrics, "STALLED_AFTER_S", -1)
    assert health() == (503, "stalled")


def test_the_metrics_count_what_flows_and_what_is_dropped_and_name_nobody(quiet, monkeypatch):
    station, anchor = quiet.station, quiet.station.site.anchor_ids[0]
    os.utime(station.models.path, (time.time() - 86_400,) * 2)
    late = fix("margaret", 1, 2)._replace(time=time.time() - 100)
    quiet.tell(late, *[Reading(time.time(), "margaret", anchor, -60)] * 3)
    eventually(lambda: scrape(quiet)["rayfix_fix_delay_seconds_count"])
    figures = scrape(quiet)  # that one may have read the counters before they were raised
    assert (figures["rayfix_readings_total"], figures["rayfix_fixes_total"]) == (3, 1)
    assert [figures[f"rayfix_fix_delay_seconds_bucket {limit}"] for limit in (60.0, 600.0)] == [0, 1]
    assert 86_400 <= figures["rayfix_model_age_seconds"] < 87_000
    assert figures["rayfix_log_size_bytes"] >= station.history.log.stat().st_size
    assert not any("margaret" in name or "kitchen" in name for name in figures)

    station.session.feed([Reading(time.time() - 3600, "margaret", anchor, -60)])
    eventually(lambda: [count for name, count in scrape(quiet).items() if "stale_readings" in name] == [1])
    before = drops.totals["output_behind"]
    monkeypatch.setattr(delivery, "MOST_WAITING", 100)
    delivery.Delivery(EventStream()).put([late] * 150)
    assert scrape(quiet)["rayfix_host_dropped_total output_behind"] == before + 100


def test_the_openapi_document_is_valid_and_describes_every_request(quiet):
    """The tests' client holds every answer that it gets, in any test, to the shape that is described."""
    document = quiet.get("openapi.json")
    validate(document)
    operations = {(method.upper(), path): one for path, by in document["paths"].items() for method, one in by.items()}
    assert set(operations) == {(endpoint.method, endpoint.path) for endpoint in ENDPOINTS}
    assert all(operation["summary"] for operation in operations.values())
    assert [(one["name"], one["required"]) for one in operations["GET", "/api/evidence"]["parameters"]] == [
        ("tag", True)
    ]
    body = operations["POST", "/api/survey/point"]["requestBody"]["content"]["application/json"]["schema"]
    assert document["components"]["schemas"][body["$ref"].rpartition("/")[2]]["required"] == ["tag", "x", "y"]
