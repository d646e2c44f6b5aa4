// The scoring page's requests.

import { NO_ANSWER, keyHeader, refusal, request } from "./common.js";

const RENEW_MS = 20000;

let key = "";

export function setKey(text) {
  key = text;
}

export function ask(url, options) {
  return request(url, key, options);
}

export function thresholdQuery(thresholds) {
  return new URLSearchParams([...thresholds].map(([label, threshold]) => ["threshold", `${label}=${threshold}`]));
}

/** `fetch` cannot tell how much has been sent. */
export async function upload(url, file, signal, onProgress) {
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("It cannot be read. It may be a folder, or have been moved.");
  });
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", url);
    for (const header of Object.entries(keyHeader(key))) sending.setRequestHeader(...header);
    sending.responseType = "json";
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onload = () => (sending.status === 200 ? resolve(sending.response) : reject(refusal(sending.status, sending.response)));
    sending.onerror = () => reject(new Error(NO_ANSWER));
    sending.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => sending.abort());
    sending.send(file);
  });
}

/** A recording's decoded audio, which the service holds while this is renewed. `takeAgain` gives a new lease. */
export class Held {
  #lease;
  #takeAgain;
  #taking = null;
  #timer;

  constructor(lease, takeAgain) {
    this.#lease = lease;
    this.#takeAgain = takeAgain;
    this.#timer = setInterval(() => this.#touch().catch(() => {}), RENEW_MS);
  }

  soundOf(channel) {
    return `held/sound?lease=${this.#lease}&channel=${channel}`;
  }

  async spectrogramOf(channel, startS, endS, signal) {
    await this.renew();
    const query = new URLSearchParams({ lease: this.#lease, channel, start_s: startS, end_s: endS });
    return (await ask(`held/spectrogram?${query}`, { method: "POST", signal })).json();
  }

  /** It may have lapsed while the computer slept, or the service may have restarted. */
  async renew() {
    try {
      await this.#touch();
    } catch (error) {
      if (error.code !== "not_held") throw error;
      this.#taking ??= this.#takeAgain().finally(() => (this.#taking = null));
      this.#lease = await this.#taking;
    }
  }

  end() {
    clearInterval(this.#timer);
    ask(`held?lease=${this.#lease}`, { method: "DELETE", keepalive: true }).catch(() => {});
  }

  #touch() {
    return ask(`held?lease=${this.#lease}`, { method: "PUT" });
  }
}
