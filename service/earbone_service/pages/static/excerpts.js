// Draws and plays the review's excerpts: one large, or a grid of them.

import { $, bytesOf, clock, drawSpectrogram, element, followPlayer, scoreText } from "./common.js";

let playing = null;
let stopS = Infinity;

function lengthOf({ spectrogram }) {
  return (bytesOf(spectrogram.levels).length / spectrogram.rows) * spectrogram.column_s;
}

function draw(item, canvas, span) {
  drawSpectrogram(canvas, item.spectrogram, bytesOf(item.spectrogram.levels), 0, item.lengthS);
  const percent = (timeS) => (100 * (timeS - item.excerpt_start_s)) / item.lengthS;
  span.style.left = `${percent(item.start_s)}%`;
  span.style.right = `${Math.max(0, 100 - percent(item.end_s))}%`;
}

/** By default it plays the box alone, since that is what the question is about. */
export function play(item, fromS = null) {
  if (playing !== item) {
    URL.revokeObjectURL($("player").src);
    $("player").src = URL.createObjectURL(new Blob([bytesOf(item.flac)], { type: "audio/flac" }));
  }
  playing = item;
  const endS = item.end_s - item.excerpt_start_s;
  stopS = fromS === null || fromS < endS ? endS : Infinity;
  $("player").currentTime = fromS ?? item.start_s - item.excerpt_start_s;
  $("player").play().catch(() => {}); // a browser plays nothing before the first key or click
}

function stopAtTheBoxEnd() {
  if ($("player").currentTime >= stopS) {
    $("player").pause();
    stopS = Infinity;
  }
}

export function whenOf(item) {
  const inFile = `${clock(item.start_s)} to ${clock(item.end_s)}`;
  return item.start_utc ? `${item.start_utc.slice(0, 19).replace("T", " ")} UTC (${inFile})` : inFile;
}

export function showOne(item, threshold) {
  item.lengthS = lengthOf(item);
  const score = `score ${scoreText(item.score, threshold)}${item.flagged ? "" : ", not flagged"}`;
  $("facts").textContent = `${whenOf(item)} · channel ${item.channel} · ${score}`;
  draw(item, $("spectrogram"), $("span"));
  $("timeline").onclick = ({ offsetX, target }) => play(item, (offsetX / target.clientWidth) * item.lengthS);
}

/** Each item's `ticked` follows its check box. */
export function showGrid(items, thresholds) {
  $("facts").textContent = "";
  for (const item of items) {
    item.lengthS = lengthOf(item);
    item.ticked ??= true;
    const canvas = element("canvas", { role: "img", ariaLabel: "Spectrogram" });
    const span = element("div", { className: "span" });
    const picture = element("div", { className: "timeline", title: item.file, onclick: () => play(item) }, canvas, span);
    const tick = element("input", { type: "checkbox", checked: item.ticked, onchange: () => (item.ticked = tick.checked) });
    const caption = ` ${item.label} ${scoreText(item.score, thresholds[item.label])} · ${whenOf(item)}`;
    $("tiles").append(element("div", {}, picture, element("label", {}, tick, caption)));
    draw(item, canvas, span);
  }
}

followPlayer((timeS) => {
  stopAtTheBoxEnd();
  return timeS / (playing?.lengthS ?? 1);
});
$("player").addEventListener("timeupdate", stopAtTheBoxEnd); // a hidden tab draws no frames
// The player's own controls would keep every key to themselves.
for (const name of ["focusin", "play", "pause", "seeked", "volumechange"]) {
  $("player").addEventListener(name, () => $("player").blur());
}
