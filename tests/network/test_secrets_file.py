import os
import traceback

import pytest

from rayfix.errors import RayfixError
from rayfix.site import keys
from rayfix.site.secrets import Secrets

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")


@posix_only
def test_only_the_owner_can_read_it_whatever_the_umask_or_an_editor_did(tmp_path):
    store = Secrets(tmp_path)
    umask = os.umask(0)
    try:
        store.set("mqtt", "password", "hunter2")
    finally:
        os.umask(umask)
    assert store.path.stat().st_mode & 0o777 == 0o600
    store.path.chmod(0o644)
    assert store.get("mqtt", "password") == "hunter2"
    assert store.path.stat().st_mode & 0o777 == 0o600


def test_it_stays_out_of_git_and_keeps_comments_and_any_text(tmp_path):
    (tmp_path / ".gitignore").write_text("*.db")
    store = Secrets(tmp_path)
    store.path.write_bytes(b'\xef\xbb\xbf# mine\r\n[wifi]\r\nssid = "home"\r\n')
    awkward = "a\"b\\c 'é'\n#"
    store.set("irks", "my.phone", awkward)
    store.set("wifi", "password", "")
    assert (store.get("irks", "my.phone"), store.section("wifi")) == (awkward, {"ssid": "home", "password": ""})
    assert "# mine" in store.path.read_text(encoding="utf-8")
    assert (tmp_path / ".gitignore").read_text() == "*.db\nsecrets.toml\n"


def test_one_that_was_written_by_hand_stays_out_of_git_too(tmp_path):
    (tmp_path / "secrets.toml").write_text('[mqtt]\npassword = "hunter2"')
    Secrets(tmp_path).section("mqtt")
    assert (tmp_path / ".gitignore").read_text() == "secrets.toml\n"


def test_reading_creates_nothing_and_the_site_key_is_made_once(tmp_path):
    assert not keys.has_site_key(Secrets(tmp_path)) and not list(tmp_path.iterdir())
    first = keys.site_keys(Secrets(tmp_path))
    assert first == keys.site_keys(Secrets(tmp_path)) != keys.site_keys(Secrets(tmp_path / "b"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[network]\nkey = hunter2", "line 2"),
        ("[network]\nkey = 'hunter2'\nkey = 'hunter2'", "each key once"),
        ("[network]\nkey = ['hunter2']", "in quotes"),
        ("network = 'hunter2'", "must be a table"),
        ("[network]\nkey = 'hunter2'", "64 hexadecimal digits"),
        ("[irks]\nphone = 'hunter2'", "phone in .irks. isn't an IRK"),
    ],
)
def test_a_mistake_is_explained_without_quoting_the_secret(tmp_path, text, message):
    store = Secrets(tmp_path)
    store.path.write_text(text)
    with pytest.raises(RayfixError, match=message) as raised:
        keys.stored_irks(store)
        keys.site_keys(store)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "text",
    ["ec0234a357c8ad05341010a60a397d9b", " irk:EC0234A357C8AD05341010A60A397D9B\n", "m305CqYQEDQFrchXozQC7A=="],
)
def test_an_irk_is_read_as_home_assistant_reads_it(text):
    assert keys.parse_irk(text, "it").hex() == "ec0234a357c8ad05341010a60a397d9b"


def test_the_secrets_of_an_earlier_release_keep_their_key_and_gain_one_that_no_reader_had(tmp_path):
    before = f'# mine\n[network]\nkey = "{"ab" * 32}"\n\n[wifi]\nssid = "home"\npassword = "password"\n'
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "secrets.toml").write_text(before)
    first, second = (keys.site_keys(Secrets(tmp_path / folder)) for folder in "ab")
    assert first.site == second.site == b"\xab" * 32 and first.gateway != second.gateway
    assert set(before.splitlines()) < set((tmp_path / "a" / "secrets.toml").read_text().splitlines())


def test_a_replacement_is_later_than_the_striking_off_though_the_clock_goes_back(tmp_path, monkeypatch):
    store = Secrets(tmp_path)
    stolen = keys.next_stamp(store)
    monkeypatch.setattr("time.time_ns", lambda: 0)
    keys.strike_off(store, 0, "hall.1 é")
    assert stolen < keys.struck_off(store)[0, "hall.1 é"] < keys.next_stamp(store)
