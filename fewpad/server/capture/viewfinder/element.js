// <fewpad-capture session="ID" token="TOKEN">: the viewfinder. docs/capture.md describes its events and texts.

import { Camera, CameraError } from "./camera.js";
import { guidedFrames } from "./guiding.js";
import { Ended, Service } from "./service.js";
import serviceTexts from "./texts.js";
import { View } from "./view.js";

class CaptureElement extends HTMLElement {
  static observedAttributes = ["session", "token"];
  #running;

  connectedCallback() {
    this.#restart();
  }

  attributeChangedCallback(_, before, now) {
    if (before !== now) this.#restart();
  }

  disconnectedCallback() {
    this.#running?.abort();
  }

  async #restart() {
    this.#running?.abort();
    const { signal } = (this.#running = new AbortController());
    await null; // the page may set the other attribute, or `texts`, in the same breath
    const [session, token] = CaptureElement.observedAttributes.map((name) => this.getAttribute(name));
    if (signal.aborted || !this.isConnected || !session || !token) return;
    const view = new View(this, { ...serviceTexts, ...this.texts });
    view.say("starting");
    const ending = await this.#tries(view, new Service(session, token, view.say), signal).catch((error) =>
      error instanceof Ended ? error.code : "expired",
    );
    if (signal.aborted) return;
    view.show({});
    view.say(ending);
    this.#tell(`fewpad-${ending}`);
  }

  async #tries(view, service, signal) {
    const { allow_upload: upload } = await service.link(signal);
    let advice;
    let sides = 1; // until a preview shows a design with more, or a try turns out to lack one
    for (;;) {
      if (advice === "retry_missing_side") sides = 2;
      const { files, takenWith } = await photos(view, service, { upload, advice, sides }, signal);
      view.show({});
      view.say("sending");
      this.#tell("fewpad-photos", { files }); // first, so that the page has them even if the reply is lost
      try {
        const reply = await service.send(files, takenWith, signal);
        if (reply.status === "done") return "done";
        advice = reply.code;
      } catch (error) {
        if (error instanceof Ended || signal.aborted) throw error;
        advice = "unusable";
      }
    }
  }

  #tell(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
  }
}

/** The photos of one try: from the camera, or, if that is allowed and comes first, from the customer's files. */
function photos(view, service, asked, signal) {
  const chosen = new AbortController();
  signal.addEventListener("abort", () => chosen.abort());
  return Promise.race([
    fromCamera(view, service, asked, chosen.signal).then((files) => ({ files, takenWith: "camera" })),
    view.chosenFiles().then((files) => ({ files, takenWith: "file" })),
  ]).finally(() => chosen.abort());
}

async function fromCamera(view, service, { upload, advice, sides }, signal) {
  for (;;) {
    if (advice) await view.askAgain(advice, upload);
    view.say("starting");
    view.show({ picture: true, upload });
    const camera = new Camera(view.video);
    try {
      await camera.open(signal);
      view.show({ picture: true, shutter: true, upload });
      view.reveal();
      return await guidedFrames(camera, service, view, sides, signal);
    } catch (error) {
      if (error instanceof Ended || signal.aborted) throw error;
      advice = error instanceof CameraError ? error.code : "unusable";
    } finally {
      camera.close();
    }
  }
}

customElements.define("fewpad-capture", CaptureElement);
