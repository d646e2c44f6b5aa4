// The spectrogram and the score track, with zooming and playback.

import { $, bytesOf, classColour, clock, drawSpectrogram, followPlayer, surface } from "./common.js";

const TICKS_S = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const NARROWEST_S = 3;
const [INK, EVENT, SOFT] = ["#0b5a7a", "#f2a33c", "#55686f"];

let shown = null; // spectrogram, cells, windows, durationS, scale, result
let [startS, spanS, stopS] = [0, 1, Infinity];

const placeOf = (timeS) => (timeS - startS) / spanS;

export function showView({ spectrogram, result }, scale) {
  shown = { spectrogram, cells: bytesOf(spectrogram.levels), windows: result.windows, result, scale };
  shown.durationS = result.audio.duration_s;
  moveTo(0, shown.durationS);
}

export function showResult(result) {
  shown.result = result;
  drawTrack();
}

export function play(fromS, toS = Infinity) {
  if (toS < Infinity) {
    const wantedS = Math.min(spanS, Math.max(60, 2 * (toS - fromS)));
    if (wantedS < spanS || placeOf(fromS) < 0 || placeOf(toS) > 1) moveTo((fromS + toS - wantedS) / 2, wantedS);
  }
  [$("player").currentTime, stopS] = [fromS, toS];
  $("player").play().catch(() => {}); // the player's error event says why
}

function moveTo(fromS, wantedS) {
  spanS = Math.min(shown.durationS, Math.max(NARROWEST_S, wantedS));
  startS = Math.max(0, Math.min(fromS, shown.durationS - spanS));
  Object.assign($("pan"), { hidden: spanS >= shown.durationS, max: shown.durationS - spanS, value: startS });
  $("zoom-out").disabled = spanS >= shown.durationS;
  $("playhead").style.left = `${100 * placeOf($("player").currentTime)}%`;
  drawSpectrogram($("spectrogram"), shown.spectrogram, shown.cells, startS, spanS);
  drawTrack();
}

function drawTrack() {
  const { pen, width, height } = surface($("track"));
  const { result, scale: [lowest, highest] } = shown;
  const [top, floor] = [8, height - 20];
  const x = (timeS) => placeOf(timeS) * width;
  const y = (score) => floor - ((score - lowest) / (highest - lowest)) * (floor - top);
  const plot = { pen, width, height, floor, x, y };
  for (const event of result.events) {
    pen.fillStyle = `${classColour(result, event.label) ?? EVENT}40`;
    pen.fillRect(x(event.start_s), 0, Math.max(1.5, x(event.end_s) - x(event.start_s)), floor);
  }
  drawAxes(plot);
  if (!result.probabilities) return drawScores(plot, (window) => window.score, result.threshold, INK);
  for (const label of Object.keys(result.probabilities)) {
    const scoreOf = (window) => window.probabilities?.[label] ?? null;
    drawScores(plot, scoreOf, result.thresholds?.[label] ?? null, classColour(result, label));
  }
}

function drawAxes({ pen, width, height, floor, x, y }) {
  pen.fillStyle = SOFT;
  pen.fillRect(0, floor, width, 0.5);
  const tickS = TICKS_S.find((seconds) => (seconds / spanS) * width > 70) ?? spanS;
  for (let timeS = Math.ceil(startS / tickS) * tickS; x(timeS) < width - 30; timeS += tickS) {
    pen.fillRect(x(timeS), floor, 1, 5);
    pen.fillText(clock(timeS, tickS < 1 ? 1 : 0), x(timeS) + 3, height - 4);
  }
  const [lowest, highest] = shown.scale;
  pen.fillText(highest, 4, y(highest) + 6);
  pen.fillText(lowest, 4, floor - 3);
}

/** One line, broken where windows were not analysed, and its threshold if it has one. */
function drawScores({ pen, width, x, y }, scoreOf, threshold, colour) {
  const visible = shown.windows.filter((window) => window.end_s > startS - 5 && window.start_s < startS + spanS + 5);
  const sparse = visible.length < width / 8;
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: sparse ? 2 : 1, lineJoin: "bevel" });
  if (threshold !== null) {
    for (let dash = 0; dash < width; dash += 9) pen.fillRect(dash, y(threshold), 5, 1);
  }
  pen.beginPath();
  let previous = null;
  for (const window of visible) {
    const score = scoreOf(window);
    if (score !== null) {
      const [left, top] = [x((window.start_s + window.end_s) / 2), y(score)];
      if (previous === null) pen.moveTo(left, top);
      else pen.lineTo(left, top);
      if (sparse) pen.fillRect(left - 2, top - 2, 4, 4);
    }
    previous = score;
  }
  pen.stroke();
}

function zoom(factor) {
  const place = placeOf($("player").currentTime);
  const held = place > 0 && place < 1 ? place : 0.5;
  moveTo(startS + held * spanS * (1 - factor), spanS * factor);
}

$("zoom-in").onclick = () => zoom(1 / 3);
$("zoom-out").onclick = () => zoom(3);
$("pan").oninput = () => moveTo($("pan").valueAsNumber, spanS);
$("timeline").onclick = ({ offsetX, target }) => {
  const timeS = startS + (offsetX / target.clientWidth) * spanS;
  const event = target.id === "track" && shown.result.events.findLast((e) => e.start_s <= timeS && timeS <= e.end_s);
  event ? play(event.start_s, event.end_s) : play(timeS);
};
$("player").ontimeupdate = ({ target: player }) => {
  if (player.currentTime >= stopS) {
    stopS = Infinity;
    player.pause();
  } else if (!player.paused && placeOf(player.currentTime) > 1) moveTo(player.currentTime, spanS);
};
addEventListener("resize", () => shown && moveTo(startS, spanS));
followPlayer(placeOf);
