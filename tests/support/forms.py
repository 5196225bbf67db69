"""A page's form, as a browser would post it."""

from html.parser import HTMLParser


class Form(HTMLParser):
    """The first form in the response that has this field."""

    def __init__(self, client, response, field):
        super().__init__()
        self.client, self.forms, self.select = client, [], None
        self.feed(response.text)
        action, self.values = next(each for each in self.forms if field in each[1])
        self.url, self.field = action or response.request["PATH_INFO"], field

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append((given.get("action"), {}))
        elif tag == "select":
            self.select = self.forms[-1][1].setdefault(given.get("name", ""), [])
        elif tag == "option" and "selected" in given:
            self.select.append(given["value"])
        elif tag == "input" and "name" in given and given.get("type") != "submit":
            values = self.forms[-1][1].setdefault(given["name"], [])
            if given.get("type") not in ("checkbox", "radio"):
                values.append(given.get("value", ""))
            elif "checked" in given:
                values.append(given.get("value", "on"))

    def save(self, **edits):
        """An empty list turns a checkbox off."""
        return self.client.post(self.url, self.values | edits, follow=True)

    def after(self, response):
        """The same form, as a refusal drew it again."""
        return Form(self.client, response, self.field)


def opened(client, url, field):
    return Form(client, client.get(url), field)
