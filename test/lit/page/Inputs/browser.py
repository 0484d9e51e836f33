"""Drives headless Chromium through its DevTools pipe, with real mouse and key events."""
import base64
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}
CTRL = 2


def all_of(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


class Browser:
    """One tab. `errors` gathers console errors, exceptions and policy violations, and `requests` all URLs."""

    def __init__(self):
        self.errors = []
        self.requests = []
        self._session = None
        self._next_id = 0
        self._loads = 0
        self._received = b""
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = FLAGS + [f"--user-data-dir={self._profile.name}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        # Chromium takes commands on descriptor 3 and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", shutil.which("chromium"),
             *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(1280, 800)
        self.prefer("light")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait()
        self._profile.cleanup()

    def _receive(self):
        while b"\0" not in self._received:
            more = self._process.stdout.read(1 << 20)
            if not more:
                raise RuntimeError("Chromium ended")
            self._received += more
        text, self._received = self._received.split(b"\0", 1)
        message = json.loads(text)
        method, params = message.get("method"), message.get("params")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                      "Page.javascriptDialogOpening"):
            self.errors.append(params)
        elif method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif method == "Page.loadEventFired":
            self._loads += 1
        return message

    def send(self, method, **params):
        self._next_id += 1
        command = {"id": self._next_id, "method": method, "params": params}
        if self._session:
            command["sessionId"] = self._session
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._next_id:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def run(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['exceptionDetails']}, after {self.errors}")
        return answer["result"].get("value")

    def settle(self):
        """Waits until the page has drawn what the last input changed."""
        self.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def open(self, path, address=""):
        # A change of the address alone would load nothing.
        for url in ("about:blank", Path(path).resolve().as_uri() + address):
            loads = self._loads
            self.send("Page.navigate", url=url)
            while self._loads == loads:
                self._receive()
        self.settle()

    def resize(self, width, height, scale=1):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def prefer(self, scheme):
        self.send("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "prefers-reduced-motion", "value": "reduce"}])

    def texts(self, selector):
        return self.run(f"{all_of(selector)}.map(node => node.textContent)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector, holding=""):
        """The rectangle of the first such element with that text in it."""
        return self.run(f"{all_of(selector)}.find(node => node.textContent.includes({json.dumps(holding)}))"
                        ".getBoundingClientRect().toJSON()")

    def mouse(self, kind, x, y, **params):
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)

    def hover(self, x, y):
        self.mouse("mouseMoved", x, y)
        self.settle()

    def drag(self, x, y, to_x, to_y, clicks=1):
        self.mouse("mousePressed", x, y, button="left", buttons=1, clickCount=clicks)
        if (x, y) != (to_x, to_y):
            self.mouse("mouseMoved", to_x, to_y, button="left", buttons=1)
        self.mouse("mouseReleased", to_x, to_y, button="left", clickCount=clicks)
        self.settle()

    def click_at(self, x, y, clicks=1):
        self.drag(x, y, x, y, clicks)

    def click(self, selector, holding=""):
        box = self.box(selector, holding)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def zoom_wheel(self, x, y, delta):
        self.mouse("mouseWheel", x, y, deltaX=0, deltaY=delta, modifiers=CTRL)
        self.settle()

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            for kind in ("keyDown", "keyUp"):
                self.send("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        self.settle()

    def screenshot(self, path):
        self.settle()
        Path(path).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
