"""The dashboard behind a proxy that ends TLS: its links, its redirects and its token."""

import json
import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from ripemap_atlas.store.address import Address
from ripemap_dashboard.server import serving
from tests.support.sample_atlas import two_surveys

TOKEN, PUBLIC = "s3cret", "farm.example:8443"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PROXIES = [
    {"Host": PUBLIC, "X-Forwarded-Proto": "https"},
    {"X-Forwarded-Host": f"{PUBLIC}, inner", "X-Forwarded-Proto": "https, http"},
    {"Forwarded": f'for=192.0.2.1;Proto=https;host="{PUBLIC}", proto=http;host=inner'},
]
COUNT_TREES = (
    "import sys, pyogrio; "
    "print(len(pyogrio.read_dataframe(sys.argv[1], layer='trees', PAGE_SIZE=7)))"
)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    return two_surveys(Address(tmp_path_factory.mktemp("proxy") / "a.gpkg"))


@pytest.fixture(scope="module")
def inner(surveyed):
    with serving(surveyed, token=TOKEN) as link:
        yield link.partition("/?")[0]


@pytest.mark.parametrize("headers", PROXIES)
def test_links_and_redirects_lead_to_the_proxy_and_hold_no_token(inner, headers):
    with httpx.Client(base_url=inner, headers=headers) as client:
        routes = "?f=json&", "collections?", "collections/trees/items/1?"
        links = [
            link
            for route in (*routes, "collections/trees/items?limit=2&")
            for link in client.get(f"{route}token={TOKEN}").json()["links"]
        ]
        moved = [
            client.get(f"{route}?token={TOKEN}").headers["location"]
            for route in ("collections/", "collections/trees/items/")
        ]
        entered = client.get(f"?token={TOKEN}", headers={"Accept": "text/html"})
    assert links[-1]["href"] == f"https://{PUBLIC}/collections/trees/items?limit=2&after=2"
    for address in (*moved, *(link["href"] for link in links)):
        assert address.startswith(f"https://{PUBLIC}/")
        assert TOKEN not in address
    assert (entered.headers["location"], "Secure" in entered.headers["set-cookie"]) == ("/", True)


@pytest.mark.parametrize("headers", PROXIES)
def test_the_page_behind_a_proxy_may_write_and_no_other_site_may(inner, headers):
    def status(origin):
        sent = headers | BEARER | {"Origin": origin}
        return httpx.put(f"{inner}/health", headers=sent).status_code

    # 405 comes from the routes, and so from past the guard.
    assert (status(f"https://{PUBLIC}"), status("https://other.example")) == (405, 403)


def test_a_forwarded_host_does_not_stand_in_for_the_token(surveyed):
    with serving(surveyed) as link:
        rebound = {"Host": "other.example", "X-Forwarded-Host": "localhost"}
        assert httpx.get(f"{link}health", headers=rebound).status_code == 400


def test_forwarded_values_that_are_no_address_are_ignored(inner):
    odd = {"X-Forwarded-Host": "a.example/b?", "X-Forwarded-Proto": "javascript"}
    links = httpx.get(f"{inner}/collections", headers=odd | BEARER).json()["links"]
    assert links[0]["href"] == f"{inner}/collections"


@pytest.fixture(scope="module")
def tls_proxy(inner, tmp_path_factory):
    """Its address, and the certificate to trust."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            headers = {**self.headers, "X-Forwarded-Proto": "https"}
            answer = client.get(inner + self.path, headers=headers)
            self.send_response(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

    pem = tmp_path_factory.mktemp("tls") / "proxy.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=p"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), *names, "-keyout", pem, "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with httpx.Client() as client, ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", pem
        server.shutdown()


@pytest.mark.parametrize(
    ("query", "settings"),
    [("", {"GDAL_HTTP_AUTH": "BEARER", "GDAL_HTTP_BEARER": TOKEN}), (f"?token={TOKEN}", {})],
)
def test_gdal_pages_through_a_tls_proxy(tls_proxy, query, settings):
    address, pem = tls_proxy
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "GDAL_CURL_CA_BUNDLE"), str(pem))
    # In another process, because GDAL holds Python's lock while it waits for an answer.
    counted = subprocess.check_output(
        [sys.executable, "-c", COUNT_TREES, f"OAPIF:{address}{query}"],
        env=os.environ | trust | settings,
    )
    assert json.loads(counted) == 30
