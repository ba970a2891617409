"""A browser on the dashboard, worked as a person would.

Each step returns once the dashboard has done all that the step set off, so the next cannot land on the page before.
After that only a poll changes the screen, and `expect` waits for those.
"""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support import KEY

DESK, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 700}

_GO = """(address) => {
  watch.toast = "";
  history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}"""


class Screen:
    def __init__(self, page, server):
        self.page, self.server, self.faults, self.key = page, server, [], None
        page.add_init_script(path=Path(__file__).with_name("watch.js"))
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", self._logged)
        self.visit(server.url)

    def _logged(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # as every refusal is logged
            self.faults.append(message.text)

    def until(self, condition, argument=None):
        self.page.wait_for_function(condition, arg=argument, polling=20)

    def rest(self):
        self.until("() => watch.atRest()")

    def visit(self, url):
        """As from a link in another program."""
        self.page.goto("about:blank")
        self.page.goto(url)
        self.key = None
        self.rest()

    def open(self, address, key=KEY):
        if key != self.key:
            self.page.evaluate("async () => (await import('/static/api.js')).session.forget()")
        self.page.evaluate(_GO, f"#/{address}")
        self.rest()
        if key != self.key:
            self.page.get_by_label("Key").fill(key)
            self.enter()
            self.key = key

    def back(self):
        self.page.go_back()
        self.rest()

    def poll(self):
        """Now, and not in two seconds."""
        self.page.evaluate("() => dispatchEvent(new Event('stale'))")
        self.rest()

    @contextmanager
    def holding(self, part):
        """Meanwhile, answers from addresses with this in them do not reach the dashboard."""
        self.page.evaluate("(part) => (watch.holding = part)", part)
        try:
            yield
        finally:
            self.page.evaluate("() => watch.release()")
        self.rest()

    def tidy(self):
        self.page.context.set_offline(False)
        self.page.evaluate(_GO, "#/nowhere")
        self.page.evaluate("document.documentElement.style.fontSize = ''")
        self.rest()
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.set_viewport_size(DESK)

    def control(self, name, role="button", within=None):
        return (within or self.page).get_by_role(role, name=name, exact=True).first

    def click(self, target, **options):
        target.click(**options)
        self.rest()

    def press(self, name, within=None):
        self.click(self.control(name, within=within))

    def press_twice(self, name):
        """A double click, whose second half comes both before the server's answer and long after it."""
        control = self.control(name)
        with self.holding("/"):
            control.dblclick()
        expect(control).to_be_enabled()
        control.dispatch_event("click", {"detail": 2})
        self.rest()

    def follow(self, name, within=None):
        self.click(self.control(name, "link", within))

    def answer(self, name):
        self.press(name, self.page.get_by_role("dialog").last)

    def enter(self):
        self.page.keyboard.press("Enter")
        self.rest()

    def fill(self, **values):
        for name, value in values.items():
            self.page.locator(f"[name={name}]").last.fill(value)

    def drop(self, zone, clips):
        files = [{"name": name, "mimeType": "audio/wav", "buffer": data} for name, data in clips.items()]
        self.page.get_by_label(zone).set_input_files(files)
        self.rest()

    def row(self, text):
        return self.page.locator("tbody tr, .results li").filter(has_text=text)

    def shows(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def said(self, text):
        """In its latest toast."""
        assert text in self.page.evaluate("() => watch.toast")

    def is_headed(self, text):
        expect(self.page.get_by_role("heading", level=1).locator("visible=true")).to_contain_text(text)

    def fits(self):
        self.until("() => document.documentElement.scrollWidth <= innerWidth")
