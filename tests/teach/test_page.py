"""The page, in a real browser. The slower tests of it are run by `make test-browser`."""

import pytest
import teaching_models as models
from lessons import DESKTOP, PHONE, lit

import s2s


@pytest.fixture(scope="module")
def lecture():
    return s2s.explain(models.lecture, 3, 5)


@pytest.mark.slow
def test_stepping_lights_source_edge_and_code(visit, lecture):
    page = visit(lecture.html())
    for _ in range(3):
        page.click("#next")
    assert page.inner_text("#statement") == "t1 = 2 * x"
    assert lit(page, "#code") == ["t1 = 2 * x"]
    page.keyboard.press("End")
    assert "gradient = (14, 6)" in page.inner_text("#now")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#statement") == "dx += dt1 * 2"
    assert page.text_content(".node.lit .derivative") == "dx = 4 + 10 = 14"
    assert page.text_content(".edge.lit title") == "∂t1/∂x = 2"
    assert page.inner_text("#source mark") == "2 * x"
    assert lit(page, "#code")[-1].startswith("dx += ")
    page.click("#back")
    assert page.text_content("#n0 .derivative") == "dx = 4"


def test_play_runs_to_the_end(visit, lecture):
    page = visit(lecture.html())
    page.clock.install()
    page.click("#play")
    assert page.inner_text("#play") == "Pause"
    page.clock.run_for(60_000)
    assert page.inner_text("#chapter") == "Result"
    assert page.inner_text("#play") == "Play"


def test_other_walks_and_views(visit, lecture):
    page = visit(lecture.html())
    for button, expected in [
        ("Reverse: pull", "dx = dt3 * 1 + dt1 * 2"),
        ("Forward", "(lecture, dlecture) = (34, 14)"),
        ("Cost", "5 multiplications"),
        ("Matrices", "J₅ J₄ J₃ J₂ J₁"),
        ("Paths", "2 * y + 2 * t3 = 10 + 4 = 14"),
    ]:
        page.get_by_role("button", name=button, exact=True).click()
        assert expected in page.inner_text("#view")
    page.get_by_text("x → t1 → t2 → lecture").click()
    assert page.locator(".edge.lit").count() == 3


OVERLAPS = """() => {
  const boxes = [...document.querySelectorAll(".graph rect")].map((rect) => rect.getBBox());
  const meet = (a, b) =>
    a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const width = (element) => element.getBBox().width;
  const spills = (text) => width(text) > width(text.parentNode.querySelector("rect"));
  return boxes.filter((a, k) => boxes.slice(0, k).some((b) => meet(a, b))).length
    + [...document.querySelectorAll(".graph text")].filter(spills).length;
}"""


@pytest.mark.slow
@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_a_folded_graph_fits_the_screen(visit, viewport, scheme):
    page = visit(s2s.explain(models.series, 0.3, 2, 12).html(), viewport, color_scheme=scheme)
    while page.is_enabled("#next"):
        page.keyboard.press("ArrowRight")
    assert page.evaluate(OVERLAPS) == 0
    assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    assert page.locator("#next").bounding_box()["y"] < viewport["height"]


def awkward(θ, note="</script><img src=x>"):
    return θ["</script>{\"'$data"] ** 2  # <!-- <script> &amp;


def test_awkward_text_stays_text(visit):
    page = visit(s2s.explain(awkward, {"</script>{\"'$data": 3.0}).html())
    page.keyboard.press("End")
    assert """θ["</script>{\\"'$data"] ** 2  # <!-- <script> &amp;""" in page.text_content(
        "#source"
    )
    assert "</script><img src=x>" in page.inner_text("h1")
    assert page.text_content("#n0 .derivative").startswith("dθ['</script>{")
    assert page.locator("img").count() == 0


def test_it_steps_inside_a_notebook_frame(visit, lecture):
    frame = visit(lecture._repr_html_()).frame_locator("iframe")
    frame.locator("#next").click()
    assert frame.locator("#statement").inner_text() == "input x"
