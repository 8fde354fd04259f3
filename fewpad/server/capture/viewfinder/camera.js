// The rear camera, and its frames as JPEGs.

const PREVIEW_SIDE = 720; // the shorter one. The gate for small cards then asks for about 70% of it
const PREVIEW_LENGTH = 1920;
const PREVIEW_QUALITY = 0.7;
const PHOTO_QUALITY = 0.95;
// A browser picks the mode nearest to `ideal`, which is thus its largest.
const REAR_CAMERA = { facingMode: "environment", width: { ideal: 8192 }, height: { ideal: 8192 }, resizeMode: "none" };

/** `code` names the text that says what to do. */
export class CameraError extends Error {
  constructor(code) {
    super(code);
    this.code = code;
  }
}

export class Camera {
  #video;
  #stream;
  #frame = document.createElement("canvas");
  #preview = document.createElement("canvas");

  constructor(video) {
    this.#video = video;
  }

  /** It stays on until it is closed, or `signal` aborts. */
  async open(signal) {
    try {
      this.#stream = await navigator.mediaDevices.getUserMedia({ video: REAR_CAMERA });
      signal.throwIfAborted();
      signal.addEventListener("abort", () => this.close());
      this.#video.srcObject = this.#stream;
      await this.#video.play();
    } catch (error) {
      throw new CameraError(error.name === "NotAllowedError" ? "camera_refused" : "no_camera");
    }
  }

  close() {
    this.#stream?.getTracks().forEach((track) => track.stop());
  }

  /** Keeps the present frame at its full size, and gives a small copy. */
  async preview() {
    const { videoWidth: width, videoHeight: height } = this.#video;
    if (!this.#stream.active || !width) throw new CameraError("no_camera");
    if (this.#video.paused) this.#video.play().catch(() => {}); // a phone may pause it while another app is in front
    const scale = Math.min(1, PREVIEW_SIDE / Math.min(width, height), PREVIEW_LENGTH / Math.max(width, height));
    draw(this.#video, this.#frame, width, height);
    draw(this.#frame, this.#preview, Math.round(width * scale), Math.round(height * scale));
    return { jpeg: await jpeg(this.#preview, PREVIEW_QUALITY), width: this.#preview.width, height: this.#preview.height };
  }

  /** The whole frame of the last preview, so the photo is the very one that the gates saw. */
  photo() {
    return jpeg(this.#frame, PHOTO_QUALITY);
  }
}

function draw(source, canvas, width, height) {
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "medium";
  context.drawImage(source, 0, 0, width, height);
}

// Not `toBlob`: Chromium runs it in idle time, and a page that plays video may have none for seconds.
function jpeg(canvas, quality) {
  const text = atob(canvas.toDataURL("image/jpeg", quality).split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Blob([bytes], { type: "image/jpeg" });
}
