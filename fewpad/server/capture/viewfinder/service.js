// The customer's calls to the service.

const ENDINGS = { 401: "expired", 409: "done", 410: "expired" };
const PASSING_FAULTS = [408, 429, 502, 503, 504];

/** The session takes nothing more. `code` names the text that says so. */
export class Ended extends Error {
  constructor(code) {
    super(code);
    this.code = code;
  }
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Service {
  #base;
  #token;
  #say;

  constructor(session, token, say) {
    this.#base = new URL(`../sessions/${encodeURIComponent(session)}/`, import.meta.url);
    this.#token = token;
    this.#say = say;
  }

  link(signal) {
    return persist(() => this.#call("link", undefined, 10, signal));
  }

  /** Null if the service could not be asked. An old preview is not worth sending again. */
  guidance(preview, signal) {
    return this.#call("previews", preview, 10, signal);
  }

  send(files, takenWith, signal) {
    const form = new FormData();
    for (const file of files) form.append("photo", file, "photo");
    return persist(() => this.#call(`photos?taken_with=${takenWith}`, form, 120, signal));
  }

  async #call(path, body, seconds, signal) {
    signal.throwIfAborted();
    let status, answer;
    try {
      const response = await fetch(new URL(path, this.#base), {
        method: body ? "POST" : "GET",
        body,
        headers: { Authorization: `Bearer ${this.#token}` },
        referrerPolicy: "no-referrer",
        signal: AbortSignal.timeout(1000 * seconds),
      });
      answer = response.ok && (await response.json());
      status = response.status;
    } catch {
      // No status: the connection is lost.
    }
    signal.throwIfAborted();
    if (answer) return answer;
    if (status in ENDINGS) throw new Ended(ENDINGS[status]);
    if (status && !PASSING_FAULTS.includes(status)) throw new Error(`The service answered ${status}.`);
    this.#say(status ? "busy" : "offline");
    await pause(status === 503 ? 5000 : 1000);
    return null;
  }
}

async function persist(call) {
  for (;;) {
    const answer = await call();
    if (answer) return answer;
  }
}
