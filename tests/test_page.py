"""The labelling page, in a real browser against a real server."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import KOREAN, SMALL_ENCODER, shape
from starlette.testclient import TestClient

from fewlabel import Project
from fewlabel.demo import MESSAGES
from fewlabel.web.api import make_app
from fewlabel.web.desk import Desk
from fewlabel.web.learner import Learner

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
expect.set_options(timeout=30_000)


class Server:
    def __init__(self):
        self.process, self.port = None, 0

    def start(self, folder="project"):
        command = [sys.executable, "-m", "fewlabel", "label", folder, "--no-open", "--port", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address, self.port = next(
            filter(None, (re.search(r"http://\S+:(\d+)/", line) for line in self.process.stdout))
        ).group(0, 1)
        return self.address

    def stop(self, how=signal.SIGKILL):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.communicate()


@pytest.fixture
def server():
    yield (server := Server())
    server.stop()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    context, faults = browser.new_context(), []

    def opened(address):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        showing(page)
        return page

    yield opened
    context.close()
    assert not faults


def showing(page):
    expect(page.locator("#item")).to_have_attribute("data-id", re.compile(".+"))
    return page.locator("#item").get_attribute("data-id")


def answer(page, *keys, typed=""):
    """Answer the item on screen, and return its id."""
    id_ = showing(page)
    page.keyboard.type(typed)
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#item")).not_to_have_attribute("data-id", id_)
    return id_


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def test_the_keyboard_flow_undo_and_a_reload(project, server, open_page):
    page = open_page(server.start())
    expected = {answer(page, "Enter", typed="first"): "first", answer(page, "Enter", typed="second 2"): "second 2"}
    expect(page.get_by_role("option")).to_have_count(2)
    expected |= {answer(page, "1"): "first", answer(page, "Enter", typed="SEC"): "second 2"}
    later, unusable = answer(page, "ArrowRight"), answer(page, "Delete")
    saved(page)
    assert project.labels() == expected
    assert [(each["id"], each["answer"]) for each in project.history(2)] == [(unusable, "unusable"), (later, "later")]

    suggestion = page.locator("#suggestions button").first
    name = re.search("first|second 2", suggestion.inner_text())[0]
    suggested = answer(page, "Enter")
    saved(page)
    assert project.labels()[suggested] == name

    page.keyboard.press("ArrowLeft")
    expect(page.locator("#item")).to_have_attribute("data-id", suggested)
    page.reload()
    showing(page)
    for _ in range(3):
        page.keyboard.press("Control+z")
    expect(page.locator("#item")).to_have_attribute("data-id", list(expected)[-1])
    assert project.labels() == dict(list(expected.items())[:3])

    server.stop(signal.SIGINT)
    assert project.status()["model"]["current"]


def test_answers_given_while_the_server_is_dead_are_kept(trained, server, open_page):
    page = open_page(server.start())
    before = answer(page, "1")
    saved(page)
    server.stop()
    during = [answer(page, "2"), answer(page, "3")]
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet: 2 answers")
    expect(page.locator("#saving")).to_have_text("Not saved")
    assert before in trained.labels()
    page.close()

    page = open_page(server.start())
    saved(page)
    assert [trained.labels()[id_] for id_ in (before, *during)] == list(trained.status()["classes"])
    assert showing(page) not in (before, *during)


def test_two_tabs_and_the_command_line_at_once(trained, truth, server, open_page):
    address = server.start()
    tabs = [open_page(address), open_page(address)]
    assert showing(tabs[0]) != showing(tabs[1])
    answered = {answer(tab, "1") for _ in range(6) for tab in tabs}
    extra = next(str(row) for row in range(300) if str(row) not in {*answered, *trained.labels()})
    trained.import_labels({extra: "from the shell"})
    for tab in tabs:
        saved(tab)
        expect(tab.get_by_role("option", name="from the shell")).to_be_visible()
    assert answered | {extra} <= set(trained.labels())


def test_markup_stays_text_and_korean_works(server, open_page):
    texts = [f"{MARKUP}\nsecond line", *pl.read_csv(MESSAGES)["text"][:20], *KOREAN["배송"]]
    project = Project.init("project", texts, encoder=SMALL_ENCODER)
    project.add_class(MARKUP)
    page = open_page(server.start())

    # The input method's own keys, Enter and digits among them, must not answer.
    devtools, first = page.context.new_cdp_session(page), showing(page)
    for partial in ("ㅂ", "배", "뱃", "배소", "배송"):
        devtools.send(
            "Input.imeSetComposition", {"text": partial, "selectionStart": len(partial), "selectionEnd": len(partial)}
        )
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    assert showing(page) == first
    devtools.send("Input.insertText", {"text": "배송"})
    answer(page, "Enter")
    saved(page)
    assert project.labels() == {first: "배송"}

    page.get_by_role("link", name="Search").click()
    page.get_by_label("Search", exact=True).fill("택배")
    expect(page.locator("#search-results .entry")).to_have_count(2)
    page.locator("#search-results").get_by_role("button", name="Similar").first.click()
    expect(page.locator("#search-results .entry").nth(9)).to_be_visible()
    assert re.search("[가-힣]", page.locator("#search-results .excerpt").first.inner_text())
    page.get_by_label("Search", exact=True).fill("ONERROR")
    expect(page.locator("#search-results .entry")).to_have_count(1)
    page.locator("#search-results").get_by_role("button", name=re.compile("Label|Change")).click()
    expect(page.locator("#item")).to_have_attribute("data-id", "0")
    expect(page.locator("#item")).to_be_visible()
    assert page.locator("#item").inner_text() == texts[0]
    answer(page, "1")
    for view in ("History", "Classes", "Progress"):
        page.get_by_role("link", name=view).click()
        expect(page.locator("main > section:visible .card").first).to_be_visible()
        assert page.locator("main img, main .entry b, main td b").count() == 0
    assert project.labels()["0"] == MARKUP


def test_many_classes_history_and_keys_that_never_move(trained, server, open_page):
    for number in range(150):
        trained.add_class(f"topic_{number}")
    first, second, third = list(trained.status()["classes"])[:3]
    page = open_page(server.start())
    id_ = answer(page, "Enter", typed="topic 149")

    page.get_by_role("link", name="Classes").click()
    merge = page.get_by_label(f"Merge {first} into", exact=True)
    merge.focus()
    merge.select_option(second)
    expect(merge).to_have_count(0)
    page.get_by_label(f"Name of {third}", exact=True).fill("renamed")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name of renamed")).to_be_visible()

    page.get_by_role("link", name="History").click()
    page.get_by_label("Filter by answer").select_option(label="topic_149")
    expect(page.locator("#history-results .entry")).to_have_count(1)
    page.get_by_role("button", name="Change").click()
    expect(page.locator("#why")).to_be_visible()
    assert answer(page, "3") == id_
    saved(page)
    assert trained.history(1)[0] | {"time": ""} == {
        "id": id_,
        "answer": "label",
        "label": "renamed",
        "reason": "corrected",
        "time": "",
    }


def test_an_audit_shows_no_suggestion_and_gives_an_interval(trained, truth, server, open_page):
    keys = {name: str(number) for number, name in enumerate(trained.status()["classes"], 1)}
    page = open_page(server.start())
    expect(page.locator("#suggestions button").first).to_be_visible()
    page.get_by_role("link", name="Progress").click()
    page.get_by_role("button", name="Audit now").click()
    expect(page.locator("#why")).to_contain_text("random item")
    for _ in range(12):
        assert page.locator("#suggestions button").count() == 0
        answer(page, keys[truth[int(showing(page))]])
    page.get_by_role("link", name="Progress").click()
    expect(page.locator(".findings")).to_contain_text("from 12 audit items")
    assert trained.status()["model"]["current"]


def test_an_image_is_shown_upright(server, open_page):
    Path("photos").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    shape("disc", 0).save("photos/sideways.jpg", exif=exif)
    Project.init("project", "photos")
    address = server.start()
    expect(open_page(address).locator("#item img")).to_have_js_property("naturalHeight", 96)
    assert Image.open(io.BytesIO(httpx.get(f"{address}api/images/0?column=image").content)).size == (64, 96)


def test_the_server_answers_its_own_page_only(project, server):
    with httpx.Client(base_url=server.start(), trust_env=False) as client:
        own = {"X-Project": client.get("api/project").json()["identity"]}
        label = {"request": "0123456789", "row": 0, "kind": "label", "reason": "picked", "class_name": "x"}
        for headers, status in (
            (own | {"Host": "elsewhere.example"}, 403),
            (own | {"Origin": "http://elsewhere.example"}, 403),
            (own | {"Origin": "null"}, 403),
            (own | {"Sec-Fetch-Site": "cross-site"}, 403),
            ({}, 409),
        ):
            assert client.post("api/answers", json=label, headers=headers).status_code == status
        assert client.get("api/history", headers={"Host": "elsewhere.example"}).status_code == 403
        assert client.post("api/answers", json=label | {"class_name": "x" * 70_000}, headers=own).status_code == 413
        for change in ({"row": 300}, {"row": -1}, {"class_id": 9}, {"class_name": " "}):
            assert client.post("api/answers", json=label | change, headers=own).status_code == 400
        for path in ("project.db", "%2e%2e/api.py", "api/images/0?column=../project.db", "docs"):
            assert client.get(path).status_code in (400, 404)
        assert project.status()["classes"] == project.labels() == {}

        first, again = (client.post("api/answers", json=label, headers=own).json() for _ in range(2))
        assert (first, project.labels()) == (again, {"0": "x"})


def test_any_other_address_needs_the_token(project):
    client = TestClient(make_app(Desk(Learner(project)), "secret"), base_url="http://laptop.example:8765")
    assert [client.get(path).status_code for path in ("/", "/api/history", "/?token=wrong")] == [401] * 3
    assert client.get("/?token=secret").url.query == b""
    assert client.get("/api/history").status_code == 200
