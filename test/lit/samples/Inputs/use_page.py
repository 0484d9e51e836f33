"""What views.c does in the browser. It runs in the folder that holds the page."""
from browser import Browser

with Browser() as page:
    page.open("calltape.html")
    assert "Width is CPU time" in page.text("#flame-status")
    page.press("/", *"vendor_inner")
    assert "take 0 ns" not in page.text("#flame-status")
    page.click("#flame-weight")
    assert "take 0 ns" in page.text("#flame-status")
    page.click("#functions-tab")
    assert page.texts("#table-body .function") == ["vendor_inner"]
    assert page.texts("#table-body .calls") == ["–"]
    assert page.text("#table-body .cpu").endswith("ms")
    page.click("#table-body .row")
    assert "of CPU time" in page.text("#details")
    assert page.errors == []
