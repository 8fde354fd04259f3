// The customer's calls to the service.

const ENDINGS = { 401: "expired", 409: "done", 410: "expired" };
const PASSING_FAULTS = [408, 429, 502, 503, 504];
const SLOW_UPLINK = 30_000; // bytes a second, at which a try still arrives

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
  #outages = 0;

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
    const seconds = 120 + Math.round(files.reduce((bytes, file) => bytes + file.size, 0) / SLOW_UPLINK);
    return persist((resent) => this.#call(`photos?taken_with=${takenWith}&resent=${resent}`, form, seconds, signal));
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
    // Each try that is sent into an outage costs the customer megabytes.
    await pause(status === 503 ? Math.min(5000 * ++this.#outages, 60_000) : 1000);
    return null;
  }
}

async function persist(call) {
  for (let isRepeat = false; ; isRepeat = true) {
    const answer = await call(isRepeat);
    if (answer) return answer;
  }
}
