// Signing in and out, and moving between the two views.

import { call, events, known, setCountries } from "./api.js";
import { clear, mayDiscard } from "./checks.js";
import "./countries.js";
import { byId, fill, tell } from "./dom.js";

function show(view) {
  for (const section of document.querySelectorAll("main > section, #sign-in")) section.hidden = section.id !== view;
  for (const tab of byId("tabs").children) tab.ariaCurrent = `${tab.hash}-view` === `#${view}` ? "page" : null;
  byId("tabs").hidden = view === "sign-in";
  byId("sign-out").hidden = !sessionStorage.getItem("token");
}

async function navigate() {
  if (byId("tabs").hidden) return;
  show(location.hash === "#countries" ? "countries-view" : "check-view");
  tell();
  try {
    setCountries(await call("GET", "countries"));
  } catch (error) {
    if (error.status !== 401) tell("bad", "The list of countries could not be refreshed.", [error.message]);
  }
}

async function enter() {
  try {
    known.isAdmin = (await call("GET", "role")).role === "admin";
  } catch (error) {
    if (error.status !== 401) tell("bad", "The page cannot start.", [error.message]);
    return;
  }
  document.body.dataset.role = known.isAdmin ? "admin" : "reviewer";
  fill(byId("role"), known.isAdmin ? "Administrator" : "Reviewer");
  byId("tabs").hidden = false;
  await navigate();
}

function askForToken(wasWrong) {
  sessionStorage.removeItem("token");
  fill(byId("role"));
  fill(byId("sign-in-error"), wasWrong && "That token was not accepted. Check it and try again.");
  show("sign-in");
  byId("token").focus();
}

function restart() {
  clear(); // or the browser would offer to stay, with the last person's list
  location.reload();
}

events.addEventListener("refused", () => askForToken(sessionStorage.getItem("token")));
addEventListener("hashchange", navigate);

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  event.target.reset();
  if (!/^[!-~]+$/.test(token)) return askForToken(true); // no header could carry it
  sessionStorage.setItem("token", token);
  // Whoever was signed in before may have left results and photos behind.
  return document.body.dataset.role ? restart() : enter();
});

byId("sign-out").addEventListener("click", async () => {
  if (!await mayDiscard("Sign out")) return;
  sessionStorage.removeItem("token");
  restart();
});

enter();
