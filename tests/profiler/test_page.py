"""The page of `ochre profile --html`, in a real browser."""

import os
import shutil

import pytest
from conftest import DEVICE
from profiled import profile

webdriver = pytest.importorskip("selenium.webdriver")
By = pytest.importorskip("selenium.webdriver.common.by").By

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --window-size=1280,900""".split()
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>/* scripts *//* data */&amp;"

pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")


@pytest.fixture
def browse(tmp_path):
    """Profiles a script and opens its page, which must log no error."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in [*FLAGS, f"--user-data-dir={tmp_path}/browser", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:

        def open_page(script):
            profile(script, "--html", tmp_path / "page.html", OCHRE_EFFORT="quick")
            browser.get((tmp_path / "page.html").as_uri())
            return browser

        yield open_page
        assert browser.get_log("browser") == []


def texts(page, selector):
    return [found.text for found in page.find_elements(By.CSS_SELECTOR, selector)]


def test_the_page_has_totals_notes_and_a_timeline_that_answers(browse):
    page = browse("""
        queue, program, buffer = start()
        launch(queue, program.add, buffer, times=3, local=(32,))
        launch(queue, program.add, buffer, times=2, local=(16,))
        launch(queue, program.spin, buffer, n=200_000, size=(4096,))
        queue.finish()
    """)
    assert [row.split()[:2] for row in texts(page, "#totals tr")[1:3]] == [["spin", "1"], ["add", "5"]]
    lines = texts(page, "#kernel-0 .line")
    assert len(lines) == 5 and "for (int i = 0; i < n; i++)" in lines[2] and "uniform loop" in lines[2]
    assert len(texts(page, "#kernel-1 option")) == 2
    page.find_element(By.ID, "show-good").click()
    assert "uniform loop" not in texts(page, "#kernel-0 .line")[2]

    page.execute_script("scrollTo(0, 0)")
    x, y, colour = page.execute_script("""
        const row = timeline.rows.findIndex(({ lane }) => lane?.device), { start, length } = timeline.rows[row].lane;
        timeline.show(start.at(-1), 2 * length.at(-1));
        timeline.draw();
        const x = timeline.left + (start.at(-1) + 0.9 * length.at(-1) - timeline.view.start) * timeline.scale;
        const y = AXIS_HEIGHT + (row + 0.5) * ROW_HEIGHT, box = timeline.canvas.getBoundingClientRect();
        return [x - box.width / 2, y - box.height / 2, [...timeline.context.getImageData(x, y, 1, 1).data]];
    """)
    assert colour == [0xB9, 0x77, 0x0E, 255]
    webdriver.ActionChains(page).move_to_element_with_offset(page.find_element(By.ID, "timeline"), x, y).perform()
    assert texts(page, "#tooltip b") == ["spin"] and "4,096 work-items" in texts(page, "#tooltip")[0]
    scale = page.execute_script("return timeline.scale")
    page.find_element(By.ID, "zoom-in").click()
    assert page.execute_script("return timeline.scale") == pytest.approx(2 * scale)
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU's lines are not sampled")
def test_the_page_opens_on_the_hottest_lines_and_a_click_shows_one_in_its_kernel(browse):
    page = browse("""
        queue, program, buffer = start()
        launch(queue, program.add, buffer)
        launch(queue, program.spin, buffer, n=200_000, size=(4096,), times=5)
        queue.finish()
    """)
    first = page.find_elements(By.CSS_SELECTOR, ".hottest tr")[1]
    assert texts(page, "h2")[0] == "Hottest lines" and first.location["y"] < 500
    assert "spin" in first.text and "<source>:5" in first.text and "x = x * 0.5f + 1" in first.text
    first.click()
    assert texts(page, ".line.chosen .number") == ["5"] and float(texts(page, ".line.chosen .time")[0][:-1]) > 50


def test_names_and_source_stay_text_and_an_empty_run_has_a_page(browse):
    line = f"kernel void __proto__$é(global float *a, int n) {{ a[get_global_id(0)] = n; }} // {HOSTILE}"
    source = f'#line 7 "{HOSTILE}"\n{line}'
    page = browse(f"""
        queue, program, buffer = start({source!r})
        launch(queue, program.all_kernels()[0], buffer)
        queue.finish()
    """)
    assert texts(page, "summary .name") == ["__proto__$é"] and texts(page, ".file") == [HOSTILE]
    assert texts(page, ".line code") == [line] and texts(page, ".line .number") == ["7"]
    assert HOSTILE in page.title and HOSTILE in page.find_element(By.ID, "command").get_property("textContent")
    assert texts(page, "img") == [] and len(texts(page, "script")) == 2
    assert texts(browse("pass"), "#kernels") == ["No kernel ran on Ochre."]
