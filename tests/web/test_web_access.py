"""Who is let in. Every request here goes to the test's own server on loopback."""

import re
from pathlib import Path

import pytest

from rayfix.errors import RayfixError
from rayfix.web.access import access_for
from rayfix.web.address import bind, is_loopback, page_urls, parse_allowed_host, parse_listen
from rayfix.web.server import ENDPOINTS
from support.sites import small_site
from support.web import served, station_in

EVERYTHING = [("GET", "/"), ("GET", "/js/main.js")]
EVERYTHING += [(endpoint.method, endpoint.path) for endpoint in ENDPOINTS]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with served(station_in(small_site(tmp_path_factory.mktemp("local")))) as server:
        yield server


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with served(station_in(small_site(tmp_path_factory.mktemp("shared"))), ["map.example"]) as server:
        server.token = server.station.secrets.get("web", "token")
        yield server


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example@localhost"},
        {"Host": "[broken"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused_everywhere(local, headers):
    assert {local.request(method, path, headers=headers).status for method, path in EVERYTHING} == {403}


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1:9000", "[::1]:9000"])
def test_loopback_names_work_on_any_port_as_through_a_tunnel(local, host):
    answer = local.request("GET", "/api/tags", headers={"Host": host, "Origin": f"http://{host}"})
    assert answer.status == 200
    assert "default-src 'self'" in answer.headers["Content-Security-Policy"]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer \xe9"}])
def test_a_shared_server_shows_nothing_without_the_token(shared, headers):
    let_in = [path for method, path in EVERYTHING if shared.request(method, path, headers=headers).status != 401]
    assert let_in == ["/healthz"]


def test_a_viewer_may_see_everything_and_change_nothing(shared):
    viewer = {"Authorization": f"Bearer {shared.station.secrets.get('web', 'view_token')}"}
    changes = [(method, path) for method, path in EVERYTHING if method != "GET"]
    changes += [(method, path) for method in ("POST", "PUT", "PATCH", "DELETE") for path in ("/api/new", "/api/tags")]
    let_in = [path for method, path in changes if shared.request(method, path, headers=viewer).status != 403]
    assert let_in == ["/api/alerts/acknowledge"]
    for path in (path for method, path in EVERYTHING if method == "GET" and path != "/api/events"):
        answer = shared.request("GET", path, headers=viewer)
        assert answer.status not in (401, 403) and shared.token.encode() not in answer.content, path
    for path in "/api/link", "/api/link.svg":
        assert shared.request("GET", f"{path}?role=editor", headers=viewer).status == 403
        as_shared = shared.request("GET", f"{path}?role=viewer&token={shared.token}")
        assert shared.request("GET", path, headers=viewer).content == as_shared.content


@pytest.mark.parametrize(("view_token", "fault"), [("short", "too short"), ("a" * 20, "the same as the token")])
def test_a_view_token_that_would_protect_nothing_is_refused(tmp_path, view_token, fault):
    (tmp_path / "secrets.toml").write_text(f'[web]\ntoken = "{"a" * 20}"\nview_token = "{view_token}"')
    with pytest.raises(RayfixError, match=f"view_token .* {fault}"), served(station_in(tmp_path), ["map.example"]):
        pass


def test_a_refusal_is_a_page_for_a_browser_and_json_for_a_program(shared):
    page = shared.request("GET", "/", headers={"Accept": "text/html,*/*", "Host": "other.example"})
    assert page.status == 403 and b"<p>This server doesn" in page.content
    assert "token is needed" in shared.request("GET", "/api/tags", headers={"Accept": "*/*"}).json()["error"]


def test_the_token_works_as_a_header_a_parameter_or_the_cookie_from_the_link(shared):
    link = shared.request("GET", f"/?token={shared.token}", headers={"Host": "map.example"})
    assert (link.status, link.headers["Location"]) == (303, "./")
    assert "HttpOnly" in link.headers["Set-Cookie"]
    for headers in {"Cookie": link.headers["Set-Cookie"].split(";")[0]}, {"Authorization": f"Bearer {shared.token}"}:
        assert b"<svg" in shared.request("GET", "/api/link.svg", headers=headers).content
    assert shared.get("history/fixes", token=shared.token) == []
    assert shared.request("GET", f"/?token={shared.token}", headers={"Host": "other.example"}).status == 403


def test_any_address_but_loopback_gets_a_token_that_lasts(tmp_path):
    class Listener:
        def __init__(self, address):
            self.getsockname = lambda: (address, 8000)

    def access(address):
        return access_for(station_in(tmp_path).secrets, address, Listener(address))

    assert not access("127.0.0.1").tokens and not access("::1").tokens
    token = access("0.0.0.0").tokens["editor"]
    assert len(token) >= 20
    assert access("192.168.1.5").link("editor") == f"http://192.168.1.5:8000/?token={token}"
    assert not any("0.0.0.0" in url for url in page_urls("0.0.0.0", 8000))


@pytest.mark.parametrize("listen", ["9000", ":9000", "localhost:9000", "[::1]:9000"])
def test_leaving_out_the_host_means_loopback(listen):
    host, port = parse_listen(listen)
    assert is_loopback(host) and port == 9000


@pytest.mark.parametrize("listen", ["host:port", "127.0.0.1:70000", "http://127.0.0.1:80/", "::1"])
def test_a_malformed_address_is_explained(listen):
    with pytest.raises(RayfixError, match="give HOST:PORT"):
        parse_listen(listen)


@pytest.mark.parametrize(
    ("given", "page"),
    [
        ("map.example", None),
        ("Map.example:8080", "http://Map.example:8080/"),
        ("https://map.example/rayfix", "https://map.example/rayfix/"),
    ],
)
def test_an_allowed_host_may_have_a_port_or_be_a_url(given, page):
    assert parse_allowed_host(given) == ("map.example", page)
    with pytest.raises(RayfixError, match="give one name"):
        parse_allowed_host("*.example")


def test_a_port_in_use_is_explained(local):
    with pytest.raises(RayfixError, match="Choose another with --listen"):
        bind("127.0.0.1", local.port)


@pytest.mark.parametrize("image", ["site.toml", "../outside.png"])
def test_only_pictures_in_the_site_are_served(local, image):
    (local.station.sites.folder.parent / "outside.png").write_bytes(b"private")
    local.edit(floors=[{"id": "1", "plan": {"image": image, "metres_per_pixel": 1}}])
    assert local.request("GET", f"/api/plan?image={image}").status == 404


def test_the_docs_list_exactly_the_routes():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`(GET|PUT|POST) (/\S*)`", page)) == set(EVERYTHING[2:])
