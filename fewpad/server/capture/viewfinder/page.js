// The link's own page. The session and its token are in the fragment, which the browser sends nowhere.

import "./element.js";
import texts from "./texts.js";

const capture = document.querySelector("fewpad-capture");
const introduction = document.querySelector("#introduction");

function start() {
  const [session, token] = location.hash.slice(1).match(/^(\w+)\.([\w-]+)/)?.slice(1) ?? ["none", "none"];
  introduction.hidden = false;
  capture.setAttribute("session", session);
  capture.setAttribute("token", token);
}

document.documentElement.lang = texts.language;
document.title = document.querySelector("h1").textContent = texts.title;
introduction.textContent = texts.introduction;
for (const ending of ["fewpad-done", "fewpad-expired"]) addEventListener(ending, () => (introduction.hidden = true));
addEventListener("hashchange", start);
start();
