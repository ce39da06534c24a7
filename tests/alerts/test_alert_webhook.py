from contextlib import closing
from itertools import repeat

import pytest

from rayfix.errors import RayfixError
from rayfix.log.forgetting import erase_tag
from rayfix.log.writer import LogWriter
from rayfix.outputs.unsent import UnsentFile
from rayfix.outputs.webhook import MOST_REFUSALS, Webhook, webhook_url
from rayfix.records import Alert, Reading
from rayfix.site.secrets import Secrets
from support.tools import eventually
from support.webhooks import receiver

ALERTS = [Alert(1.0, "enter", "<!all> entered", True, "t", None, "lab"), Alert(2.0, "enter", "out", False)]


def test_alerts_arrive_in_order_after_an_outage_of_any_length_and_the_url_is_never_shown(caplog):
    with receiver([503] * 30) as (url, bodies), closing(Webhook(url, "home", [0])) as webhook:
        webhook.write([Reading(1, "t", "a", -50), *ALERTS])
        eventually(lambda: len(bodies) == 2)
    assert bodies[0] == {"site": "home", **ALERTS[0]._asdict(), "text": "home: &lt;!all&gt; entered"}
    assert "503" in caplog.text and "secret-path" not in caplog.text and webhook.error is None


@pytest.mark.parametrize("status", [301, 400])
def test_an_alert_that_is_refused_or_redirected_is_reported_and_does_not_hold_back_the_next(caplog, status):
    with receiver([status] * MOST_REFUSALS) as (url, bodies), closing(Webhook(url, "home", [0])) as webhook:
        webhook.write(ALERTS)
        eventually(lambda: bodies)
    assert [body["message"] for body in bodies] == ["out"]
    assert "didn't get an alert" in caplog.text and "<!all>" not in caplog.text


@pytest.mark.parametrize(("erased", "delivered"), [("other", ["<!all> entered", "out"]), ("t", ["out"])])
def test_what_is_unsent_at_a_restart_is_sent_once_unless_it_was_erased(tmp_path, erased, delivered):
    with closing(LogWriter(log := tmp_path / "log.db")) as writer:
        writer.add("usb", ALERTS)
    with receiver(repeat(503)) as (url, _), closing(Webhook(url, "home", unsent=UnsentFile(log))) as webhook:
        webhook.write(ALERTS)
        assert "503" in eventually(lambda: webhook.error)
    assert b"entered" not in (tmp_path / "log.db-unsent").read_bytes()
    erase_tag(log, erased)
    with receiver() as (url, bodies):
        for _ in range(2):
            Webhook(url, "home", unsent=UnsentFile(log)).close()
    assert [body["message"] for body in bodies] == delivered


@pytest.mark.parametrize("url", ["hooks/secret-path", "ftp://127.0.0.1/secret-path", "http://[secret-path"])
def test_a_url_that_is_not_http_is_refused_without_being_quoted(tmp_path, url):
    Secrets(tmp_path).set("alerts", "webhook", url)
    with pytest.raises(RayfixError, match="must be a URL") as raised:
        webhook_url(Secrets(tmp_path))
    assert "secret-path" not in str(raised.value)
