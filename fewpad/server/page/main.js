// Signing in and out, and moving between the views.

import { call, events, known, setCountries } from "./api.js";
import "./checks.js";
import "./countries.js";
import "./designs.js";
import { byId, fill, tell } from "./dom.js";
import "./report.js";
import "./review.js";
import { mayDiscard, restart } from "./unsaved.js";

function show(view) {
  for (const section of document.querySelectorAll("main > section, #sign-in")) section.hidden = section.id !== view;
  for (const tab of byId("tabs").children) tab.ariaCurrent = `${tab.hash}-view` === `#${view}` ? "page" : null;
  byId("tabs").hidden = view === "sign-in";
  byId("sign-out").hidden = !sessionStorage.getItem("token");
}

async function navigate() {
  if (byId("tabs").hidden) return;
  const tab = [...byId("tabs").children].find(({ hash, dataset }) => hash === location.hash && (known.isAdmin || !("admin" in dataset)));
  const view = `${tab?.hash.slice(1) ?? "check"}-view`;
  show(view);
  tell();
  try {
    setCountries(await call("GET", "countries"));
    events.dispatchEvent(new Event(view));
  } catch (error) {
    if (error.status !== 401) tell("bad", "The list of countries could not be refreshed.", [error.message]);
  }
}

async function enter() {
  const caller = await call("GET", "role").catch((error) => error);
  if (caller instanceof Error) return caller.status === 401 || tell("bad", "The page cannot start.", [caller.message]);
  const role = caller.role === "admin" ? "admin" : "reviewer";
  // The same role carries on with its work. Another must not see it.
  if ((document.body.dataset.role ?? role) !== role) {
    return await mayDiscard("Sign in") ? restart(sessionStorage.getItem("token")) : askForToken(false);
  }
  known.isAdmin = role === "admin";
  document.body.dataset.role = role;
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
  byId("token").select(); // after a dialog, Chromium gives back the focus but not the caret
}

events.addEventListener("refused", () => askForToken(sessionStorage.getItem("token")));
addEventListener("hashchange", navigate);

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  event.target.reset();
  if (!/^[!-~]+$/.test(token)) return askForToken(true); // no header could carry it
  sessionStorage.setItem("token", token);
  return enter();
});

byId("sign-out").addEventListener("click", async () => await mayDiscard("Sign out") && restart());

enter();
