import csv
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "<!--<script>",
    "\"'><svg/onload=alert(3)>",
    "=cmd|' /C calc'!A0",
    "&amp; ]]> {{ x }} ${y} \\u003c",
]
SITES = ["recipes", "football-scores", "cheap-flights", "rust-docs", "seed-catalogue", "share-prices"]


@pytest.fixture
def page(segmill, visit):
    segmill("run visits.csv -o out --topics 6")
    return visit("out/report.html")


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def downloaded(page, button):
    # Chromium drops downloads past ten a second.
    page.wait_for_timeout(150)
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_search_finds_the_segment_of_an_item_and_its_card_opens(page, tmp_path):
    expect(page.locator(".card")).to_have_count(6)
    page.get_by_placeholder("Search by name or item").fill(" BULB-shop")
    expect(page.locator("#found")).to_have_text("1 of 6 segments found")
    expect(page.locator(".card .hit")).to_have_text("bulb-shop.example")
    page.locator(".card").click()
    (topic,) = {row["topic"] for row in rows_of(tmp_path / "out/topics.csv") if row["item"] == "bulb-shop.example"}
    users = [row for row in rows_of(tmp_path / "out/segments.csv") if row["segment"] == topic]
    card = page.get_by_role("dialog")
    expect(card.locator("h2")).to_have_text(users[0]["name"])
    expect(card).to_contain_text(f"Segment {topic}")
    expect(card).to_contain_text(f"{len(users)} users")
    card.get_by_role("button", name="rose-care.example", exact=True).click()
    expect(card).to_be_hidden()
    expect(page.locator("#chosen b")).to_have_text("rose-care.example")


def test_the_table_is_downloaded_in_the_chosen_order(page, tmp_path):
    page.get_by_label("Order of the segments").select_option("By name")
    rows = rows_of(downloaded(page, page.get_by_role("button", name="Download CSV")))
    users = rows_of(tmp_path / "out/segments.csv")
    assert [row["name"] for row in rows] == sorted({user["name"] for user in users})
    assert page.locator(".card h3").all_inner_texts() == [row["name"] for row in rows]
    assert all(int(row["users"]) == sum(user["segment"] == row["segment"] for user in users) for row in rows)


def test_the_map_tells_of_a_point_and_zooms(page):
    dots = page.locator("#item-map path")
    page.mouse.move(*middle(dots.nth(3)))
    expect(page.locator("#item-map .tip")).to_contain_text("recipes.example128 visitors in the fitSegment 0")
    page.mouse.click(*middle(dots.nth(10)))
    expect(page.locator("#chosen b")).to_have_text(page.locator("#item-map .tip b").inner_text())

    def spread():
        return abs(dots.nth(3).bounding_box()["x"] - dots.nth(10).bounding_box()["x"])

    before = spread()
    page.locator("#item-map").get_by_label("Zoom in").click()
    assert spread() == pytest.approx(1.7 * before, rel=0.1)
    x, y = middle(page.locator("#item-map svg"))
    start = dots.nth(3).bounding_box()["x"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 20, y)
    page.mouse.up()
    assert dots.nth(3).bounding_box()["x"] == pytest.approx(start + 20, abs=1)
    page.locator("#item-map").get_by_text("Reset").click()
    assert spread() == pytest.approx(before)

    page.get_by_placeholder("Find an item").fill("league")
    expect(page.locator("#local-map svg")).to_contain_text("football-s")
    page.mouse.click(*middle(page.locator("#segment-map path").nth(2)))
    expect(page.locator("#detail .badge")).to_have_text("Segment 2")


def test_the_keyboard_is_enough(page):
    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#search")
    page.keyboard.type("rust")
    tab_to(".card button")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("python-tips.example")
    page.keyboard.press("Escape")
    expect(page.locator(".card button")).to_be_focused()
    tab_to("#segment-map svg")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#segment-map .tip")).to_contain_text("Segment 0")
    page.keyboard.press("Enter")
    expect(page.locator("#detail .badge")).to_have_text("Segment 0")


def test_segments_differ_in_shape_where_their_colours_are_alike(page):
    marks = page.evaluate("[...Array(35).keys()].map(markOf)")
    assert len({(own["d"], own["fill"]) for own in marks}) == 35
    assert all(a["d"] != b["d"] for a, b in zip(marks, marks[1:]))


@pytest.mark.parametrize("method", ["plsa --topics 6 --subtopics 2", "clope --clusters 6"])
def test_hostile_names_stay_text(segmill, visit, tmp_path, method):
    names = {f"{site}.example": name for site, name in zip(SITES, HOSTILE)}
    log = [[row["user"], names.get(row["item"], row["item"])] for row in rows_of(tmp_path / "visits.csv")]
    write_rows(tmp_path / "log.csv", [["user", "item"], *log])
    write_rows(tmp_path / "names.csv", [["segment", "name"], *enumerate(HOSTILE)])
    write_rows(tmp_path / "directory.csv", [["item", "category"], *((name, name) for name in HOSTILE)])
    write_rows(
        tmp_path / "users.csv", [["user", HOSTILE[1]], *([f"u{user}", HOSTILE[user % 6]] for user in range(600))]
    )
    labels = "--names names.csv --categories directory.csv --attributes users.csv"
    segmill(f"run log.csv -o out --items-as raw --method {method} {labels}")
    page = visit("out/report.html")
    assert page.locator(".card h3").all_text_contents()[:6] == HOSTILE
    for number, name in enumerate(HOSTILE):
        expect(page.locator(".sizes .name").nth(number)).to_have_text(name)
        page.locator(".sizes a").nth(number).click()
        expect(page.locator("#detail-name")).to_have_text(name)
        page.keyboard.press("Escape")
        page.get_by_placeholder("Find an item").fill(name)
        expect(page.locator("#chosen b")).to_have_text(name)
    assert page.locator("img, [onload], [onerror]").count() == 0 and page.locator("script").count() == 2
    table = rows_of(downloaded(page, page.get_by_role("button", name="Download CSV")))
    assert [row["name"] for row in table[:6]] == ["'" * name.startswith("=") + name for name in HOSTILE]
    for button in page.locator(".save").all():
        tags = {own.tag.split("}")[1] for own in ElementTree.parse(downloaded(page, button)).iter()}
        assert "text" in tags and tags <= {"svg", "g", "rect", "text", "path", "circle", "line", "polyline"}


def test_a_report_with_a_retired_id_tells_what_changed_and_its_cards_go_by_id(page, segmill, visit, tmp_path):
    gone = {row["user"] for row in rows_of(tmp_path / "out/segments.csv") if row["segment"] == "2"}
    items = {
        row["item"] for row in rows_of(tmp_path / "out/topics.csv") if row["topic"] == "2" and float(row["lift"]) > 2
    }
    log = [[row["user"], row["item"]] for row in rows_of(tmp_path / "visits.csv")]
    write_rows(
        tmp_path / "later.csv", [["user", "item"], *(row for row in log if row[0] not in gone and row[1] not in items)]
    )
    segmill("run later.csv -o out")
    page = visit("out/report.html", width=360)
    expect(page.locator("#changes")).to_contain_text("5 segments lived on")
    expect(page.locator("#changes tr", has_text="died").locator("td").first).to_have_text("2")
    assert sorted(page.locator(".card .badge").all_inner_texts()) == [f"Segment {id}" for id in (0, 1, 3, 4, 5)]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".card", has_text="Segment 5").click()
    users = [row for row in rows_of(tmp_path / "out/segments.csv") if row["segment"] == "5"]
    expect(page.locator("#detail-name")).to_have_text(users[0]["name"])
    expect(page.get_by_role("dialog")).to_contain_text(f"{len(users)} users")


def test_a_thousand_segments_are_paged_and_found(segmill, visit):
    segmill("generate -o many.csv --users 4000 --items 4000 --visits 15")
    segmill("run many.csv -o out --method kmeans --clusters 1000 --passes 2")
    page = visit("out/report.html")
    expect(page.locator(".card")).to_have_count(16)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".card")).to_have_count(32)
    page.locator("#search").fill("987")
    expect(page.locator(".card .badge").first).to_have_text("Segment 987")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_kind_of_report_fits_a_phone(segmill, visit, scheme):
    segmill("run visits.csv -o out")
    segmill("fit lsa out/reduced --dimensions 4 -o space")
    segmill("report space out -o both.html")
    segmill("stats out --html stats.html")
    for name in ["out/report.html", "both.html", "stats.html"]:
        page = visit(name, width=360, color_scheme=scheme)
        expect(page.get_by_role("heading", name="The most visited items")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
