"""A browser with no script: it keeps cookies, follows links and sends the forms that it finds."""

import io
from html.parser import HTMLParser

from PIL import Image

from tests.judges import embedding
from tests.service.records import KING, OFFICER


class Page(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.reply, self.status, self.url = reply, reply.status_code, reply.url
        self.elements, self.controls, self._words = [], {}, []
        self._fields, self._action, self._control = {}, "", None
        self.feed(reply.text)
        self.text = " ".join("".join(self._words).split())

    def all(self, tag, attribute):
        return [found[attribute] for t, found in self.elements if t == tag and attribute in found]

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.elements.append((tag, found))
        if tag not in ("a", "b", "bdi", "q", "strong", "time"):
            self._words.append(" ")
        if tag == "form":
            self._fields, self._action = {}, found.get("action")
        elif tag in ("input", "button") and "name" in found and found.get("type") != "file":
            self._fields[found["name"]] = found.get("value", "")
        elif tag == "option" and "selected" in found:
            self._fields[self.all("select", "name")[-1]] = found["value"]
        if tag == "a":
            self._control = len(self._words), found["href"], None
        elif tag == "button":
            self._control = len(self._words), found.get("formaction", self._action), self._fields

    def handle_endtag(self, tag):
        if tag in ("a", "button"):
            start, *target = self._control
            self.controls.setdefault(" ".join("".join(self._words[start:]).split()), target)

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words.append(data)


class Visitor:
    def __init__(self, server, key):
        self.client = server.client()
        self.client.follow_redirects = True
        self.open("/console/login").press("Sign in", key=key)

    def open(self, url):
        self.page = Page(self.client.get(url))
        return self

    def press(self, label, files=None, **typed):
        address, fields = self.page.controls[label]
        if fields is None:
            sender = {"Referer": str(self.page.url)}
            self.page = Page(self.client.get(self.page.url.join(address), headers=sender))
            return self
        assert typed.keys() <= {*self.page.all("input", "name"), *self.page.all("select", "name")}
        sender = {"Referer": str(self.page.url)}
        self.page = Page(
            self.client.post(address, data=fields | typed, files=files, headers=sender)
        )
        return self

    def preview(self, text=KING, name="list.csv", **typed):
        return self.open("/console/upload").press("Preview", {"file": (name, text)}, **typed)

    def upload(self, text=KING, **typed):
        return self.preview(text, **typed).press("Put it in force")

    @property
    def text(self):
        return self.page.text


def new_key(server, role, **grant):
    return server.components.keys.create(role, OFFICER, **grant)[1]


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 4), colour).save(file, "PNG")
    return file.getvalue()


def catch(components, concept, prompt, tenant="default", words="", outcome="retried", image=None):
    """As the guard does when it sees a listed concept."""
    seen = {"hits": {concept: 5.0}, "outcome": outcome, "image": image or Image.new("RGB", (8, 8))}
    seen |= {"flagged": {concept: embedding()}, "words": {concept: words}}
    components.reviews.record(prompt=prompt, tenant=tenant, job_id="0", **seen)
