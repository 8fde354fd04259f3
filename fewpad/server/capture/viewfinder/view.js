// What the element shows: the camera's picture, one sentence, and at most two buttons.

const SETTLED = 700; // milliseconds for which a sentence must stand before a screen reader gets it
const SVG = "http://www.w3.org/2000/svg";

function add(parent, tag, attributes = {}, text = "") {
  const node = ["svg", "polygon"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

export class View {
  #host;
  #texts;
  #parts;
  #announcing;
  #isShutterPressed = false;

  constructor(host, texts) {
    const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    root.replaceChildren();
    add(root, "link", { rel: "stylesheet", href: new URL("element.css", import.meta.url) });
    const box = add(root, "div", { class: "box", lang: texts.language, dir: "auto" });
    const sentence = add(box, "p", { class: "sentence", part: "sentence", "aria-hidden": true });
    const status = add(box, "p", { class: "unseen", role: "status" });
    const picture = add(box, "div", { class: "picture", role: "img", "aria-label": texts.camera_view });
    this.video = Object.assign(add(picture, "video", { playsinline: "", "aria-hidden": true }), { muted: true });
    const polygon = add(add(picture, "svg"), "polygon");
    const [shutter, again, upload] = ["take_now", "again", "upload"].map((name) =>
      add(box, "button", { type: "button", class: name, part: "button" }, texts[name]),
    );
    const chooser = add(box, "input", { type: "file", accept: "image/*", multiple: "", hidden: "" });
    shutter.onclick = () => (this.#isShutterPressed = true);
    upload.onclick = () => chooser.click();
    this.video.onresize = () => this.reveal(); // the phone is turned
    this.#host = host;
    this.#texts = texts;
    this.#parts = { sentence, status, polygon, chooser, controls: { picture, shutter, again, upload } };
    this.show({});
  }

  /** Hides each of `picture`, `shutter`, `again` and `upload` that is not true in `wanted`. */
  show(wanted) {
    for (const [name, node] of Object.entries(this.#parts.controls)) node.hidden = !wanted[name];
  }

  /** A customer who holds the phone over a card has no hand free to scroll. */
  reveal() {
    this.#host.scrollIntoView({ block: "nearest" });
  }

  say = (code) => {
    if (this.#host.dataset.says === code && this.#parts.sentence.textContent) return;
    this.#host.dataset.says = code;
    this.#parts.sentence.textContent = this.#texts[code];
    clearTimeout(this.#announcing);
    this.#announcing = setTimeout(() => (this.#parts.status.textContent = this.#texts[code]), SETTLED);
  };

  outline(quad, { width, height }) {
    this.#parts.polygon.ownerSVGElement.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#parts.polygon.setAttribute("points", quad?.join(" ") ?? "");
  }

  /** Whether it was pressed since the last call. */
  takeShutter() {
    const wasPressed = this.#isShutterPressed;
    this.#isShutterPressed = false;
    return wasPressed;
  }

  /** Says what went wrong, and waits until the customer is ready. */
  askAgain(code, upload) {
    const { again } = this.#parts.controls;
    this.say(code);
    this.show({ again: true, upload });
    again.focus();
    return new Promise((resolve) => (again.onclick = resolve));
  }

  chosenFiles() {
    const { chooser } = this.#parts;
    chooser.value = "";
    return new Promise((resolve) => (chooser.onchange = () => chooser.files.length && resolve([...chooser.files])));
  }
}
