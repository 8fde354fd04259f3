"use strict";

const CLASSES = {
  bona_fide: "Bona fide", print: "Print", screen: "Screen", pvc: "PVC copy", composite: "Composite", specimen: "Specimen",
};
const OUTCOMES = { bona_fide: "Bona fide", attack: "Attack", retry: "Take another photo", unknown_type: "Unknown type" };

const byId = (id) => document.getElementById(id);
// Names come from users, so they only ever become text.
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
const listIn = (id, lines) => byId(id).replaceChildren(...lines.map((line) => element("li", line)));

async function call(method, path, options = {}, body = undefined) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const answer = await fetch(`${path}?${new URLSearchParams(options)}`, { method, headers, body });
  if (answer.status === 401) byId("sign-in").hidden = false;
  if (!answer.ok) throw new Error((await answer.json().catch(() => ({}))).detail ?? answer.statusText);
  return answer.status === 204 ? null : answer.json();
}

function acceptFiles(input, box, take) {
  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = "";
  });
  box.addEventListener("dragover", () => box.classList.add("over"));
  box.addEventListener("dragleave", () => box.classList.remove("over"));
  box.addEventListener("drop", (event) => {
    box.classList.remove("over");
    take([...event.dataTransfer.files]);
  });
}

// Checking

let latestCheck = 0;

async function check([photo]) {
  if (!photo) return;
  const turn = ++latestCheck;
  show({ heading: "Checking…" });
  URL.revokeObjectURL(byId("shown").src);
  byId("shown").src = URL.createObjectURL(photo);
  const claim = byId("claim").value;
  const options = { cropped: byId("check-cropped").checked, ...(claim && { country: claim }) };
  const shown = await call("POST", "check", options, photo).then(described, (error) => (
    { heading: "Not checked", reasons: [error.message] }
  ));
  if (turn === latestCheck) show(shown); // a slow answer must not label a later photo
}

function described({ outcome, country, score, threshold, attack, reasons, quad }) {
  const facts = [
    country,
    score !== null && `score ${score.toFixed(3)}, threshold ${threshold.toFixed(3)}`,
    attack && `likeliest species: ${attack}`,
  ];
  return { heading: OUTCOMES[outcome], outcome, facts: facts.filter(Boolean), reasons: Object.values(reasons), quad };
}

function show({ heading, outcome = "", facts = [], reasons = [], quad = null }) {
  byId("result").hidden = false;
  byId("result").dataset.outcome = outcome;
  byId("outcome").textContent = heading;
  byId("facts").textContent = facts.join(" · ");
  listIn("reasons", reasons);
  byId("outline").setAttribute("points", (quad ?? []).join(" "));
}

byId("shown").addEventListener("load", ({ target }) => {
  byId("picture").hidden = false;
  byId("overlay").setAttribute("viewBox", `0 0 ${target.naturalWidth} ${target.naturalHeight}`);
});
byId("shown").addEventListener("error", () => { byId("picture").hidden = true; }); // most browsers cannot show HEIC
acceptFiles(byId("photo"), byId("photo-box"), check);
acceptFiles(byId("camera"), byId("camera"), check);

// Registering

let support = new FormData();

function countSupport() {
  for (const box of byId("classes").children) {
    const count = support.getAll(box.dataset.label).length;
    box.querySelector("span").textContent = count ? `${count} photo${count > 1 ? "s" : ""}` : "drop or choose";
    box.classList.toggle("filled", count > 0);
  }
}

for (const [label, title] of Object.entries(CLASSES)) {
  const box = byId("class-box").content.firstElementChild.cloneNode(true);
  box.dataset.label = label;
  box.querySelector("b").textContent = title;
  acceptFiles(box.querySelector("input"), box, (photos) => {
    photos.forEach((photo) => support.append(label, photo, "photo"));
    countSupport();
  });
  byId("classes").append(box);
}

byId("register").addEventListener("reset", () => {
  support = new FormData();
  countSupport();
});

byId("register").addEventListener("submit", async (event) => {
  event.preventDefault();
  const options = { cropped: byId("register-cropped").checked, replace: byId("replace").checked };
  byId("submit").disabled = true;
  listIn("remarks", ["Registering…"]);
  try {
    const { country, remarks } = await call("PUT", `countries/${encodeURIComponent(byId("name").value)}`, options, support);
    event.target.reset();
    await listCountries();
    listIn("remarks", [`Registered ${country.name}.`, ...remarks]);
  } catch (error) {
    listIn("remarks", [`Not registered. ${error.message}`]);
  }
  byId("submit").disabled = false;
});

// Countries

const report = (error) => { byId("notice").textContent = error.message; };

async function listCountries() {
  const countries = await call("GET", "countries");
  const claim = byId("claim").value;
  byId("notice").textContent = "";
  byId("claim").replaceChildren(
    new Option("any country", ""),
    ...countries.map(({ name }) => new Option(name, name, false, name === claim)),
  );
  byId("countries").replaceChildren(...(countries.length ? countries.map(countryRow) : [element("li", "None yet.")]));
}

function countryRow({ name, shots }) {
  const counts = Object.entries(shots).map(([label, count]) => `${count} ${label.replaceAll("_", " ")}`);
  const row = element("li", `${name}: ${counts.join(", ")}`);
  const button = Object.assign(element("button", "Remove"), { className: "plain", ariaLabel: `Remove ${name}` });
  button.addEventListener("click", () => {
    if (confirm(`Remove ${name} for good?`)) {
      call("DELETE", `countries/${encodeURIComponent(name)}`).then(listCountries).catch(report);
    }
  });
  row.append(button);
  return row;
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  listCountries().catch(report);
});
// A photo dropped beside a box would otherwise replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
countSupport();
listCountries().catch(report);
