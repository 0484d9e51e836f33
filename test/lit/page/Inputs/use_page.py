"""What browser.test does in the browser. It runs in the folder that holds the pages."""
import json
import re
import unittest
from pathlib import Path

from browser import Browser

REPORT = {row["name"]: row for row in json.loads(Path("report.json").read_text())["functions"]}
HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;@DATA@\\x1b\\xff"
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
# The layout of the canvases, as in tools/page/web.
MARGIN, ROW, RULER, HEADING, COUNTER = 12, 20, 24, 28, 64


def nanoseconds(text):
    number, unit = re.search(r"([\d.]+) ?(ns|µs|ms|s)\b", text).groups()
    return float(number) * UNITS[unit]


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())

    def tearDown(self):
        self.assertEqual(self.page.run("document.querySelectorAll('img, b, i, script').length"), 2)
        self.assertEqual(self.page.errors, [])
        self.assertEqual([url for url in self.page.requests if not url.startswith(("file:", "data:"))], [])

    def assert_time(self, text, expected_ns):
        self.assertAlmostEqual(nanoseconds(text), expected_ns, delta=expected_ns * 0.0051)

    def names_in_table(self):
        return self.page.texts("#table-body .function")

    def selected(self):
        return self.page.text("#details h2")

    def time_in_view(self):
        return nanoseconds(self.page.text("#timeline-status"))

    def test_table_agrees_with_report_and_sorts_and_searches(self):
        page = self.page
        page.open("calltape.html")
        self.assertEqual(page.text("#command"), "shop <i>argument")
        self.assertIn("exited with status 0", page.text("#endings"))
        self.assertIn(f"{sum(row['calls'] for row in REPORT.values()):,}", page.texts("#totals dd"))
        page.click("#functions-tab")
        names = self.names_in_table()
        self.assertCountEqual(names, REPORT)
        self.assertTrue(any("</script><img src=x>" in name for name in names))
        self.assertEqual(page.texts("#table-body .calls"), [f"{REPORT[name]['calls']:,}" for name in names])
        for column in ("total", "self", "median", "p99", "max"):
            for name, text in zip(names, page.texts(f"#table-body .{column}"), strict=True):
                self.assert_time(text, REPORT[name][f"{column}_ns"])
                self.assertEqual(text.startswith("~"), f"{column}_ns" in REPORT[name]["estimates"])

        page.click("#table-head button", "Calls")
        self.assertEqual(self.names_in_table()[:3], ["price_item", "descend", "take_order"])
        page.click("#table-head button", "Calls")
        self.assertEqual(self.names_in_table()[-1], "price_item")
        page.press("/", *"PAY_")
        self.assertEqual(self.names_in_table(), ["pay_in_cash", "pay_by_card"])
        page.press("Enter", "ArrowDown", "ArrowDown", "Enter")
        self.assertEqual((self.selected(), page.text("[role=tab][aria-selected=true]")),
                         ("pay_by_card", "Timeline"))
        page.run("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")
        page.press("/", *"<img1")
        self.assertIn("No function matches “<img1”", page.text("#table-body"))
        page.press("Escape")
        self.assertEqual(len(self.names_in_table()), len(REPORT))

    def test_each_function_leads_to_its_slowest_call(self):
        page = self.page
        page.open("calltape.html")
        for name, row in REPORT.items():
            page.press("3")
            page.click("#table-body .name", name + "shop.c")
            self.assertEqual((self.selected(), page.text(".card h3")), (name, "Slowest call"))
            took, began, _ = page.texts(".card dd")
            self.assert_time(took, row["max_ns"])
            self.assertAlmostEqual(nanoseconds(began), row["max_begin_ns"], delta=501)

        page.click("#functions-tab")
        page.click("#table-body .name", "take_order")
        self.assertRegex(page.text(".card .values"), r'^\(id=1234, note="</script><img src=x.*\) = 2468$')
        self.assertIn("// </script><img src=x onerror=alert(2)>", page.text("#details .source"))
        page.press("ArrowRight")
        self.assertIn("id=1235", page.text(".card .values"))
        page.press("ArrowLeft", "ArrowDown")
        self.assertEqual(self.selected(), "wait_for_stock")

        page.press("3")
        page.click("#table-body .name", "bottom")
        self.assertIn("“<b>worker</b>”", page.text(".card"))
        self.assertIn("at depth 20,002", page.text(".card"))
        page.press("ArrowUp")
        self.assertEqual(self.selected(), "descend")

    def test_long_waits_for_the_recorder_are_stated_at_the_top(self):
        self.page.open("waits.html")
        self.assertRegex(self.page.text("#problems"), "Threads waited .* for the recorder.* --backlog")

    def test_counter_ends_with_its_process(self):
        page = self.page
        page.open("merged.html", "#timeline")
        stage = page.box("#timeline canvas:not(#minimap)")

        def has_value(x):
            page.hover(x, stage["y"] + RULER + COUNTER / 2)
            return "= inf" in page.text("#tooltip")

        self.assertFalse(has_value(stage["width"] - 3 * MARGIN))
        self.assertTrue(any(map(has_value, range(MARGIN + 2, int(stage["width"]), 2))))

    def test_timeline_zooms_pans_and_shows_marks_and_counters(self):
        page = self.page
        page.open("calltape.html", "#timeline")
        stage = page.box("#timeline canvas:not(#minimap)")
        middle, top = stage["width"] / 2, stage["y"] + RULER
        marks = top + 2 * COUNTER + HEADING + ROW / 2
        page.hover(middle, top + COUNTER / 2)
        self.assertIn(f"{HOSTILE} = inf", page.text("#tooltip"))
        page.hover(middle, top + COUNTER * 3 / 2)
        self.assertIn("orders = 1,233", page.text("#tooltip"))
        page.hover(MARGIN + 250, marks)
        self.assertIn(HOSTILE, page.text("#tooltip"))

        whole = self.time_in_view()
        self.assertIn("the rest are left out", page.text("#timeline-status"))
        page.click("#zoom-in")
        self.assertAlmostEqual(self.time_in_view() / whole, 0.5, delta=0.01)
        page.zoom_wheel(middle, marks, -40)
        self.assertLess(self.time_in_view(), whole * 0.4)
        before = re.search(r"from (\S+)", page.text("#timeline-status"))[1]
        page.drag(middle, marks, middle - 100, marks)
        after = re.search(r"from (\S+)", page.text("#timeline-status"))[1]
        self.assertAlmostEqual((nanoseconds(after) - nanoseconds(before)) / self.time_in_view(),
                               100 / (stage["width"] - 2 * MARGIN), delta=0.02)
        page.press("0", "w", "a", "a")
        halves = page.text("#timeline-status")
        page.press(*"dddd")
        self.assertRegex(halves + page.text("#timeline-status"), r"Some calls are left out.*--time \d")
        page.press("0")
        self.assertEqual(self.time_in_view(), whole)
        page.click_at(middle, marks + ROW)
        self.assertEqual(self.selected(), "main")

    def test_flame_graph_zooms_and_sites_list_their_targets(self):
        page = self.page
        page.open("calltape.html")
        stage = page.box("#flame canvas")
        page.click_at(MARGIN + 5, stage["y"] + MARGIN + ROW * 3 / 2)
        self.assertEqual(self.selected(), "main")
        red, green, blue, _ = page.run(f"[...document.querySelector('#flame canvas').getContext('2d')"
                                       f".getImageData(400, {MARGIN + ROW * 3 // 2}, 1, 1).data]")
        self.assertEqual(page.run("document.querySelector('#details h2 .swatch').style.background"),
                         f"rgb({red}, {green}, {blue})")
        page.press("ArrowDown", "Enter")
        self.assertEqual((self.selected(), page.texts(".card dd")[0]), ("take_order", "3,000"))
        self.assert_time(page.text("#flame-status"), REPORT["take_order"]["total_ns"])
        page.hover(stage["width"] - MARGIN - 2, stage["y"] + MARGIN + ROW * 5 / 2)
        self.assertIn("take_order", page.text("#tooltip"))
        page.click("#details button", "Go to its slowest call")
        self.assertIn("id=1234", page.text(".card"))

        page.click("#sites-tab")
        self.assertEqual(page.texts(".site h2"), ["kPayments[]"])
        self.assertEqual(page.text(".site .source"), "kPayments[id % 3]();")
        self.assertEqual(page.texts(".site .link .function"), ["pay_by_card", "pay_in_cash"])
        self.assertEqual(page.texts(".site .link .number.soft"), ["2,000 ×", "1,000 ×"])
        page.click("#notes-tab")
        self.assertRegex(page.text("#run-notes"), r"The timeline shows [\d,]+ of 176,\d+ calls.*--time")

    def test_crash_and_loss_are_stated(self):
        self.page.open("crash.html")
        self.assertIn("died of SIGABRT in main", self.page.text("#endings .failed"))
        self.assertRegex(self.page.text("#problems"), r"[\d,]+ (\w+ )?events")

    def test_filters_and_empty_states(self):
        page = self.page
        page.open("filtered.html", "#functions")
        self.assertEqual(self.names_in_table(), ["bottom"])
        self.assertIn("--function 'bottom'", page.text("#problems"))
        page.press("4")
        self.assertIn("No indirect calls", page.text("#sites"))
        page.open("empty.html")
        self.assertIn("No call passes the filters.", page.text("#problems"))
        page.press(*"2345")
        for view in ("flame", "functions"):
            self.assertIn("No calls", page.text(f"#{view}"))

    def test_dark_and_narrow(self):
        page = self.page
        self.addCleanup(page.resize, 1280, 800)
        page.resize(380, 700)
        page.open("calltape.html")
        paper = "getComputedStyle(document.body).backgroundColor"
        self.assertEqual(page.run(paper), "rgb(255, 255, 255)")
        page.click("#theme")
        self.assertEqual(page.run(paper), "rgb(18, 20, 26)")
        for key in "12345":
            page.press(key)
            self.assertLessEqual(page.run("document.documentElement.scrollWidth"), 380)


if __name__ == "__main__":
    unittest.main()
