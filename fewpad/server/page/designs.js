// Designs that turn up in checks and are not registered: mark a few of a group's cases, then register it.

import { SLOW, call, events } from "./api.js";
import { change } from "./changes.js";
import { byId, loadInto, make, tell } from "./dom.js";
import { caseRow } from "./labels.js";
import { counted } from "./words.js";

const MAX_LISTED = 30;

function load() {
  return loadInto(byId("designs"), call("GET", "designs", {}, undefined, SLOW), (groups) => [
    ...groups.slice(0, MAX_LISTED).map(panel),
    groups.length > MAX_LISTED && make("p.hint", `And ${groups.length - MAX_LISTED} smaller groups.`),
    !groups.length && make("div.panel.empty", make("h2", "No unknown design has turned up"), make("p.hint", "Only checks with a reference are kept.")),
  ]);
}

function panel({ id, size, candidates }, place) {
  const input = make("input", { maxLength: 200, placeholder: "estonia-2021-front", autocomplete: "off" });
  const onsubmit = async (event) => {
    event.preventDefault();
    const name = input.value.trim(), done = (country) => `Registered ${country.name}, from ${counted(country.shots)}.`;
    if (!name) return tell("bad", "Give the country a name.");
    if (!await change(name, "Nothing was registered.", ["POST", "designs/register", { group: id, name }], done)) return;
    byId("designs-title").focus();
    await load();
  };
  return make(
    "details.panel.flush",
    { open: place === 0 },
    make("summary.bar", `Design ${place + 1}: ${size} case${size === 1 ? "" : "s"}`),
    make("ul.rows", candidates.map((kept) => caseRow(kept))),
    make("form.row.bar", { onsubmit }, make("label.field.grow", `Name of design ${place + 1}`, input), make("button", "Register it")),
  );
}

events.addEventListener("designs-view", load);
