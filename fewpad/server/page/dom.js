// Building blocks. Names come from users, so strings only ever become text.

export const byId = (id) => document.getElementById(id);

/** `make("p.hint", {title}, ...children)`; the properties may be left out, and so are falsy children. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

/** One message at a time, always within view. With no arguments, it takes the message away. */
export function tell(tone, heading, lines = [], ...actions) {
  const close = make("button.quiet", { onclick: () => tell() }, "Close");
  const text = make("div.grow", make("b", heading), lines.map((line) => make("p", line)));
  fill(byId("notice"), tone && make(`div.notice.${tone}`, text, actions, close));
}

export function confirmed(title, lines, action) {
  const dialog = Object.assign(byId("question"), { returnValue: "" });
  fill(byId("question-title"), title);
  fill(byId("question-text"), lines.filter(Boolean).map((line) => make("p", line)));
  fill(byId("agree"), action);
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue === "yes"); });
}
