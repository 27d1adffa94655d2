import httpx
import pytest

from support.keyed import Holder


@pytest.fixture
def browser(root):
    with httpx.Client(
        base_url=root.server.url, headers={"Accept": "text/html"}, trust_env=False, verify=False
    ) as client:
        yield client


def test_a_link_leads_to_the_login_and_back(browser, team):
    link = "/runs/a%2Fb?project=default&step=7"
    login = browser.get(link).next_request.url
    assert (login.path, login.params["next"]) == ("/login", link)
    signed = browser.post("/login", data={"key": f" {team.read.secret}\n", "next": link})
    assert signed.headers["location"] == link
    cookie = signed.headers["set-cookie"]
    assert all(each in cookie for each in ("HttpOnly", "SameSite=lax", "Max-Age=43200"))
    assert "Secure" not in cookie and team.read.secret[-64:] not in cookie
    own = browser.get("/api/v1/keys/self")
    assert (own.json()["project"], own.headers["cache-control"]) == (team.name, "no-store")


@pytest.mark.parametrize(
    "onward", ["https://else.example", "//else.example", "/\\else.example", "/\t/else.example", "x"]
)
def test_it_returns_only_to_this_site(browser, root, onward):
    assert browser.post("/login", data={"key": root.secret, "next": onward}).headers["location"] == "/"


def test_the_link_stays_text(browser):
    assert "<b>" not in browser.get("/login", params={"next": '/"><b>$trouble'}).text


def test_behind_https_the_cookie_is_secure(browser, root):
    for headers in ({"X-Forwarded-Proto": "https"}, {"Origin": root.server.url.replace("http", "https")}):
        assert "Secure" in browser.post("/login", data={"key": root.secret}, headers=headers).headers["set-cookie"]


def test_only_a_key_that_may_read_signs_in(browser, team):
    with team.read.signed_in() as client:
        token = client.cookies["beliefscope_session"]
    for secret, status, said in (
        ("wrong", 401, "no such API key"),
        (token, 401, "Give an API key"),
        ("x" * 100_000, 401, "Give an API key"),
        (team.ingest.secret, 403, "role read or admin"),
        (team.admin.issue("read", agents=["support"]).secret, 403, "tied to an agent"),
    ):
        answer = browser.post("/login", data={"key": secret})
        assert answer.status_code == status and said in answer.text and not browser.cookies


def test_signing_out_and_revoking_end_a_session(root, team):
    with team.read.signed_in() as leaving, team.read.signed_in() as staying:
        copy = Holder(root.server, leaving.cookies["beliefscope_session"])
        assert copy.ask("GET", "runs").status_code == 200
        leaving.post("/logout")
        assert not leaving.cookies and copy.ask("GET", "runs").status_code == 401
        assert staying.get("/api/v1/runs").status_code == 200
        team.admin.does("DELETE", f"keys/{team.read.id}")
        assert staying.get("/api/v1/runs").status_code == staying.get("/_dash-layout").status_code == 401


def test_another_site_cannot_use_a_session(team):
    with team.admin.signed_in() as client:
        for path in ("/api/v1/reanalysis", "/logout", "/login"):
            assert client.post(path, headers={"Origin": "http://else.example"}).status_code == 403
