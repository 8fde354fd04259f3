// The report for a compliance officer: shown here, and saved as one file.

import { SLOW, call, events, known } from "./api.js";
import { byId, fill, loadInto, make } from "./dom.js";
import { download } from "./files.js";

async function fetched(parameters) {
  const file = await call("GET", "report", parameters, undefined, SLOW);
  // The page's policy allows no inline style, so the page's own dresses it.
  const html = (await file.text()).replace(/<style>.*?<\/style>/gs, ""), { body } = new DOMParser().parseFromString(html, "text/html");
  return { file, parts: [...(body.querySelector("main") ?? body).children] };
}

/** A wide table scrolls by itself, by keyboard too. */
const fitted = (part) => (part.matches("table") ? make("div.wide", { tabIndex: 0 }, part) : part);

byId("period").addEventListener("submit", (event) => {
  event.preventDefault();
  loadInto(byId("report"), fetched(Object.fromEntries(new FormData(event.target))), ({ file, parts }) => make(
    "div.panel",
    make("div.row", make("button.quiet", { onclick: () => download(file, "report", "html") }, "Save as a file")),
    make("article.stack", parts.map(fitted)),
  ));
});

events.addEventListener("report-view", () => {
  const select = byId("period").elements.country, chosen = select.value;
  fill(select, new Option("All countries", ""), known.countries.map(({ name }) => new Option(name, name, false, name === chosen)));
});
