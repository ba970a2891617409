"""A browser on the dashboard, worked as a person would."""

from playwright.sync_api import expect

from tests.support import KEY

DESK, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 700}

_WATCH_WORDS = r"""
new MutationObserver(() => {
  const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const wrong = /`|\/api\/|=true|\b(domain|undefined|null|NaN|object Object)\b|\bsource\b(?!\.)|[a-z]_[a-z]/i;
    const ours = node.parentElement.closest("pre, code, noscript") ? "" : node.data.replace(/“.*?”/g, "");
    if (wrong.test(ours)) console.error(`Shown: ${node.data}`);
  }
}).observe(document, { childList: true, subtree: true });
"""

_GO = """(address) => {
  for (const shown of document.querySelectorAll("main, #toasts")) shown.replaceChildren();
  history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}"""


class Screen:
    def __init__(self, page, server):
        self.page, self.server, self.faults, self.key = page, server, [], None
        page.add_init_script(_WATCH_WORDS)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", self._logged)

    def _logged(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # as every refusal is logged
            self.faults.append(message.text)

    def open(self, address, key=KEY):
        if not self.page.url.startswith(f"{self.server.url}/"):
            self.page.goto(self.server.url)
            self.key = None
        if key != self.key:
            self.page.evaluate("async () => (await import('/static/api.js')).session.forget()")
        self._go(f"#/{address}")
        if key != self.key:
            self.page.get_by_label("Key").fill(key)
            self.page.keyboard.press("Enter")
            self.key = key

    def _go(self, address):
        """To another page. What was shown is taken away first, so that nothing in it can pass for the next."""
        self.page.evaluate(_GO, address)

    def tidy(self):
        self.page.unroute_all()
        self.page.set_viewport_size(DESK)
        self.page.emulate_media(media="screen")
        if self.page.url.startswith(f"{self.server.url}/"):
            self._go("#/nowhere")
            self.page.evaluate("document.documentElement.style.fontSize = ''")

    def control(self, name, role="button", within=None):
        return (within or self.page).get_by_role(role, name=name, exact=True).first

    def press(self, name, within=None):
        self.control(name, within=within).click()

    def follow(self, name, within=None):
        self.control(name, "link", within).click()

    def answer(self, name):
        self.press(name, self.page.get_by_role("dialog").last)

    def fill(self, **values):
        for name, value in values.items():
            self.page.locator(f"[name={name}]").last.fill(value)

    def drop(self, zone, clips):
        files = [{"name": name, "mimeType": "audio/wav", "buffer": data} for name, data in clips.items()]
        self.page.get_by_label(zone).set_input_files(files)

    def row(self, text):
        return self.page.locator("tbody tr, .results li").filter(has_text=text)

    def shows(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def is_headed(self, text):
        expect(self.page.get_by_role("heading", level=1).locator("visible=true")).to_contain_text(text)

    def fits(self):
        self.page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
