"""The page of `show`, in headless Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest
from small_folders import added, write

import tokenmill

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    *("--disable-domain-reliability", "--no-pings", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
MARKUP = '</span></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>"&amp;{{ 7*7 }}'
SHAPED = ["السجادة", "👩‍💻👍🏽🇵🇱", "猫はマット", "नमस्ते"]
TEXT = "a cat  sat\n" + "\n".join(SHAPED) + "\n" + MARKUP

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

# Looks into the frames from outside, so that each page runs as it is, under its own security policy.
DRIVER = """<!doctype html><meta charset="utf-8">
<iframe src="page.html" width="1200" height="700" style="color-scheme: light"></iframe>
<iframe src="page.html" width="360" height="700" style="color-scheme: dark"></iframe>
<iframe src="notebook.html" width="1200" height="700"></iframe>
<iframe src="summary.html" width="1200" height="700"></iframe>
<pre></pre><script>
const look = (frame) => {
  const page = frame.document, all = (selector) => [...page.querySelectorAll(selector)];
  const facts = {ran: frame.ran ?? null, tags: [...new Set(all("*").map((element) => element.localName))]};
  facts.everything = page.body.innerText;
  facts.overflows = page.documentElement.scrollWidth > frame.innerWidth;
  facts.tops = all(".tm-panel").map((panel) => panel.offsetTop);
  const runs = all(".tm-run"), tip = page.querySelector(".tm-tip");
  if (!runs.length) return facts;
  const box = (at) => runs.find((run) => run.dataset.span.startsWith(at + " ")).getBoundingClientRect();
  const text = all(".tm-text")[0];
  facts.text = [...text.children].filter((run) => !run.matches(".tm-template")).map((run) => run.textContent).join("");
  facts.ink = frame.getComputedStyle(runs[0]).color;
  facts.tints = runs.slice(0, 6).map((run) => frame.getComputedStyle(run).backgroundColor);
  facts.leftwards = box(12).left < box(11).left;
  facts.widths = SHAPED.map(([word, start, end]) => {
    const boxes = [...text.querySelectorAll(".tm-run")]
      .filter((run) => parseInt(run.dataset.span) >= start && parseInt(run.dataset.span) < end);
    const plain = text.appendChild(page.createElement("span"));
    plain.textContent = word;
    plain.style.display = "inline-block";
    const widths = [boxes.reduce((sum, run) => sum + run.getBoundingClientRect().width, 0), plain.offsetWidth];
    plain.remove();
    return widths;
  });
  facts.tips = [tip.hidden];
  runs[1].dispatchEvent(new frame.MouseEvent("mouseover", {bubbles: true}));
  facts.tips.push(tip.hidden || tip.textContent);
  facts.lit = all(".tm-lit").map((element) => element.textContent);
  runs[0].focus();
  facts.tips.push(tip.hidden || tip.textContent);
  runs.at(-1).focus();
  facts.tips.push(all(".tm-tip").at(-1).hidden || all(".tm-tip").at(-1).textContent);
  runs.at(-1).blur();
  facts.tips.push(tip.hidden);
  return facts;
};
onload = () => document.querySelector("pre").textContent = JSON.stringify([0, 1, 2, 3].map((at) => look(frames[at])));
</script>"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """What Chromium makes of the page when light and wide, when dark and narrow, in a notebook, and with no text."""
    folder = tmp_path_factory.mktemp("page")
    tokenizers = [write(folder / "plain"), write(folder / "<i>marked", added(MARKUP))]
    view = tokenmill.show(tokenizers, TEXT, stages=True)
    places = [[word, TEXT.index(word), TEXT.index(word) + len(word)] for word in SHAPED]
    files = {
        "page.html": view.to_html(),
        "notebook.html": '<!doctype html><meta charset="utf-8">' + view._repr_html_() * 2,
        "summary.html": tokenmill.show(tokenizers).to_html(),
        "driver.html": DRIVER.replace("SHAPED", json.dumps(places)),
    }
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    local = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    command = [CHROMIUM, *OFFLINE, *local, f"--user-data-dir={folder / 'profile'}", (folder / "driver.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=600).stdout
    facts = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    return dict(zip(("light", "dark", "notebook", "summary"), facts, strict=True))


def test_text_tokens_and_names_stay_text(pages):
    for page in pages.values():
        assert (page["ran"], {"img", "i", "link", "iframe"} & set(page["tags"])) == (None, set())
        assert "<i>marked" in page["everything"]
        assert "</script><img src=x" in page["everything"]
    assert pages["light"]["text"] == pages["notebook"]["text"] == TEXT


@pytest.mark.parametrize("name", ["light", "notebook"])
def test_hover_and_focus_show_the_id_and_span(pages, name):
    at_first, hovered, focused, marked, at_last = pages[name]["tips"]
    assert (at_first, at_last) == (True, True)
    assert hovered == 'id 258 · span 1–5 · "Ġcat" → " cat"'
    assert focused == 'id 97 · span 0–1 · "a"'
    assert "<img src=x" in marked
    assert pages[name]["lit"] == [" cat", "258"] * 2


def test_panels_stand_side_by_side_where_they_fit(pages):
    assert [len(set(pages[name]["tops"])) for name in ("light", "summary", "dark")] == [1, 1, 2]
    assert not any(page["overflows"] for page in pages.values())


def test_tints_do_not_break_joining_or_direction(pages):
    assert pages["light"]["leftwards"]
    for tinted, plain in pages["light"]["widths"]:
        assert tinted == pytest.approx(plain, abs=1.5)


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


def test_both_themes_are_readable(pages):
    for name, power in (("light", 1), ("dark", -1)):
        contrasts = {(luminance(tint) / luminance(pages[name]["ink"])) ** power for tint in pages[name]["tints"]}
        assert len(contrasts) >= 5
        assert min(contrasts) >= 4.5
