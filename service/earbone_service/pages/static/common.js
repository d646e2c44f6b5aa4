// What both pages use. Text only ever enters the document as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(text, isError = false) {
  $("message").textContent = text;
  $("message").classList.toggle("error", isError);
}

/** An event handler that shows its failure. */
export const handler = (work) => async (...given) => {
  try {
    await work(...given);
  } catch (error) {
    if (error.name !== "AbortError") say(error.message, true);
  }
};

/** A header holds bytes, so the key goes as UTF-8. */
export function keyHeader(key) {
  return key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
}

export const NO_ANSWER = "Earbone does not answer. Is it still running?";

export function refusal(status, body) {
  return Object.assign(new Error(body?.error?.message ?? `The server answered ${status}.`), { status, code: body?.error?.code });
}

export async function request(url, key, options = {}) {
  const headers = { ...options.headers, ...keyHeader(key) };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(NO_ANSWER);
  });
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null));
}

export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** With two decimals, or as many more as it takes to show which side of the threshold it is on. */
export function scoreText(score, threshold) {
  let decimals = 2;
  const sideOf = (value) => Math.sign(value - threshold);
  while (threshold != null && decimals < 6 && sideOf(Number(score.toFixed(decimals))) !== sideOf(score)) decimals++;
  return score.toFixed(decimals);
}

export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** Keeps the playhead in place. `placeOf` gives a time's share of the width. */
export function followPlayer(placeOf) {
  const move = () => {
    $("playhead").style.left = `${100 * placeOf($("player").currentTime)}%`;
    if (!$("player").paused) requestAnimationFrame(move);
  };
  for (const name of ["play", "seeked", "emptied"]) $("player").addEventListener(name, move);
}

/** A cleared canvas that is sharp on any screen, to be drawn on in CSS pixels. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

const CLASS_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]; // Okabe and Ito's

/** A result of many classes gives each its own colour. Otherwise this is undefined. */
export function classColour({ probabilities }, label) {
  return probabilities && CLASS_COLOURS[Object.keys(probabilities).indexOf(label) % CLASS_COLOURS.length];
}

const STOPS = [[0, 0, 4], [80, 18, 123], [182, 54, 121], [251, 136, 97], [252, 253, 191]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  const [from, to] = [STOPS[level >> 6], STOPS[(level >> 6) + 1]];
  return [...from.map((part, index) => part + ((to[index] - part) * (level % 64)) / 63), 255];
});

/** `cells` are the spectrogram's levels as bytes. Where columns share a pixel, the loudest shows. */
export function drawSpectrogram(canvas, spectrogram, cells, startS, spanS) {
  const { pen, width, height } = surface(canvas);
  const { rows, column_s: columnS, top_hz: topHz } = spectrogram;
  if (!width) return;
  const image = new ImageData(Math.max(1, Math.min(width, Math.round(spanS / columnS))), rows);
  const columnAt = (x) => Math.floor((startS + (spanS * x) / image.width) / columnS);
  for (let x = 0; x < image.width; x++) {
    const [first, end] = [columnAt(x), Math.min(Math.max(columnAt(x) + 1, columnAt(x + 1)), cells.length / rows)];
    for (let row = 0; row < rows; row++) {
      let level = 0;
      for (let column = Math.max(0, first); column < end; column++) level = Math.max(level, cells[column * rows + row]);
      image.data.set(COLOURS[level], 4 * ((rows - 1 - row) * image.width + x));
    }
  }
  const small = element("canvas", { width: image.width, height: rows });
  small.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(small, 0, 0, width, height);
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 4, lineJoin: "round" });
  for (const share of [0.25, 0.5, 0.75]) {
    const label = [`${Number(((share * topHz) / 1000).toFixed(1))} kHz`, 6, (1 - share) * height + 4];
    pen.strokeText(...label);
    pen.fillText(...label);
  }
}
