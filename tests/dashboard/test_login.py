import pytest
from playwright.sync_api import expect

from support.hooks import refund
from support.keyed import new_project, shared_root
from support.subjects import tell


@pytest.fixture
def root(pytestconfig, tmp_path_factory):
    return shared_root(pytestconfig, tmp_path_factory)


def sign_in(page, secret):
    page.get_by_label("API key").fill(secret)
    page.get_by_role("button", name="Sign in").click()


def test_from_a_link_through_the_login_to_signing_out(root, page, troubles):
    team, url = new_project(root), root.server.url
    team.ingest.runs_agents()
    refund("refund"), tell("ada", "language", "German")
    link = f"{url}/runs/{team.read.analyzed(2)[1]['run_id']}?step=2"

    page.goto(link)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("no such API key")
    sign_in(page, team.read.secret)
    expect(page.locator("#verdict")).to_contain_text("read_cache")
    assert page.url == link and page.evaluate("document.cookie") == ""
    expect(page.locator("#session")).to_contain_text(f"{team.name} · read")
    expect(page.get_by_role("link", name="Alert", exact=True)).to_be_hidden()
    page.get_by_role("link", name="Subjects").click()
    page.get_by_role("link", name="ada").click()
    expect(page.locator("#subject-held")).to_contain_text("German")
    expect(page.get_by_role("button", name="Erase")).to_be_hidden()

    team.admin.does("DELETE", f"keys/{team.read.id}")
    sign_in(page, team.admin.secret)  # the open page has gone to the login by itself
    expect(page.get_by_role("button", name="Erase")).to_be_visible()
    page.locator("header").get_by_role("link", name="Review").click()
    expect(page.locator("#review-item")).to_contain_text("read_cache")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#review-said")).to_have_text("Marked confirmed.")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    page.goto(link)
    expect(page.get_by_label("API key")).to_be_visible()
    troubles[:] = [each for each in troubles if "status of 401" not in str(each)]
