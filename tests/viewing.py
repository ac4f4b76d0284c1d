"""Uses the viewer as a person would."""

import contextlib
import io
import subprocess
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import expect
from support import WDS


def picture(colour="red", size=(40, 30), form="PNG"):
    buffer = io.BytesIO()
    Image.new("RGB", size, colour).save(buffer, form)
    return buffer.getvalue()


def pets(first, end):
    for number in range(first, end):
        yield f"pet/{number:04}.png", picture(size=(20 + number % 7, 20))
        yield f"pet/{number:04}.txt", f"a {'Striped' if number % 50 == 7 else 'plain'} pet, number {number}"
        yield f"pet/{number:04}.cls", str(number % 3)
        if number % 100 == 99:
            yield f"pet/{number:04}.json", '{"place": "caf\\u00e9"}'


@contextlib.contextmanager
def viewing(*arguments, **keywords):
    with subprocess.Popen([WDS, "view", *map(str, arguments)], stdout=subprocess.PIPE, **keywords) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


class Viewer:
    def __init__(self, page, site):
        self.page, self.site, self.accidents, self.requests = page, site, [], []
        page.on("pageerror", lambda error: self.accidents.append(str(error)))
        page.on("dialog", lambda dialog: (self.accidents.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))
        self.items, self.keys = page.locator("a.item"), page.locator("a.item .key")
        self.status, self.problems = page.get_by_role("status"), page.locator(".problem")
        self.sample = page.get_by_role("region", name="Sample")

    def open(self, **route):
        self.page.goto("about:blank")
        self.page.goto(f"{self.site}/#{urlencode(route)}")

    def choose(self, *paths, **route):
        self.open(**route)
        self.page.get_by_label("Choose a folder" if paths[0].is_dir() else "Choose files").set_input_files(paths)

    def view(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).first

    def jump(self, by, value):
        if self.sample.is_visible():
            self.button("Close (Esc)").click()
        self.page.get_by_label("Jump by").select_option(by)
        self.page.get_by_label("Jump to").fill(str(value))
        self.page.get_by_label("Jump to").press("Enter")

    def paste(self, message):
        self.jump("key", message.replace("\n", " "))

    def expect_text(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def field(self, name):
        return self.sample.locator(f'[data-field="{name}"]')

    def expect_sample(self, key):
        expect(self.sample.locator("h2 > bdi").first).to_have_text(key)

    def expect_picture(self, holder, width):
        expect(holder.locator("img").first).to_have_js_property("naturalWidth", width)

    def scroll_to(self, share):
        scroll = "(list, share) => list.scrollTo(0, share * (list.scrollHeight - list.clientHeight))"
        self.page.locator(".gallery .scroller").evaluate(scroll, share)
