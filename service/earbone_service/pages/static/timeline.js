// The spectrogram and the score track, with zooming and playback.

import { $, bytesOf, classColour, clock, drawSpectrogram, followPlayer, handler, surface } from "./common.js";

const TICKS_S = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const NARROWEST_S = 3;
const AROUND_S = 2; // so that a narrow view has some background to be measured against
const SETTLE_MS = 80;
const ARROWS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const [INK, EVENT, SOFT] = ["#0b5a7a", "#f2a33c", "#55686f"];

let shown = null; // held, windows, durationS, scale, result
let picture = null; // spectrogram, cells, startS, channel
let drawing = new AbortController();
let startS = 0;
let spanS = 1;
let stopS = Infinity;
let focusS = null; // what a zoom closes in on

const placeOf = (timeS) => (timeS - startS) / spanS;

/** `held` gives the recording's sound and spectrograms. It opens on the channel that scores best. */
export function showView(result, scale, held) {
  shown = { held, windows: result.windows, result, scale, durationS: result.audio.duration_s };
  stopS = Infinity;
  focusS = picture = null;
  $("channel").replaceChildren(...result.channels.map(({ channel }) => new Option(`Channel ${channel}`, channel)));
  $("channel").hidden = result.channels.length < 2;
  $("channel").value = result.channels.reduce((best, own) => ((own.score ?? -Infinity) > (best.score ?? -Infinity) ? own : best)).channel;
  $("player").src = held.soundOf($("channel").value);
  moveTo(0, shown.durationS);
}

export function hideView() {
  drawing.abort();
  $("player").removeAttribute("src");
  $("player").load();
  shown = null;
}

export function showResult(result) {
  shown.result = result;
  drawTrack();
}

export function playEvent({ start_s: fromS, end_s: toS, channel }) {
  $("channel").value = channel;
  const wantedS = Math.min(spanS, Math.max(60, 2 * (toS - fromS)));
  const isInView = wantedS === spanS && placeOf(fromS) >= 0 && placeOf(toS) <= 1;
  moveTo(isInView ? startS : (fromS + toS - wantedS) / 2, wantedS);
  focusS = (fromS + toS) / 2;
  return play(fromS, toS);
}

async function play(fromS, toS) {
  await cue(fromS);
  stopS = toS;
  $("player").play().catch(() => {}); // another click may have overtaken it
}

async function cue(timeS) {
  const { held } = shown;
  await held.renew();
  const sound = held.soundOf($("channel").value);
  if ($("player").getAttribute("src") !== sound || $("player").error) $("player").src = sound;
  $("player").currentTime = timeS;
}

function moveTo(fromS, wantedS) {
  spanS = Math.min(shown.durationS, Math.max(NARROWEST_S, wantedS));
  startS = Math.max(0, Math.min(fromS, shown.durationS - spanS));
  Object.assign($("pan"), { hidden: spanS >= shown.durationS, max: shown.durationS - spanS, value: startS });
  $("zoom-out").disabled = spanS >= shown.durationS;
  $("playhead").style.left = `${100 * placeOf($("player").currentTime)}%`;
  drawPicture();
  drawTrack();
  handler(fetchPicture)();
}

/** Until the view's own picture comes, the last one is stretched to fit. */
function drawPicture() {
  if (picture?.channel !== $("channel").value) surface($("spectrogram"));
  else drawSpectrogram($("spectrogram"), picture.spectrogram, picture.cells, startS - picture.startS, spanS);
}

async function fetchPicture() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  $("spectrogram").ariaBusy = true;
  if (picture) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  signal.throwIfAborted();
  const channel = $("channel").value;
  const fromS = Math.max(0, startS - AROUND_S);
  const spectrogram = await shown.held.spectrogramOf(channel, fromS, startS + spanS + AROUND_S, signal);
  signal.throwIfAborted();
  picture = { spectrogram, cells: bytesOf(spectrogram.levels), startS: fromS, channel };
  drawPicture();
  $("spectrogram").ariaBusy = false;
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
  Object.keys(result.probabilities).forEach((label, index) => {
    Object.assign(pen, { fillStyle: classColour(result, label), textAlign: "right" });
    pen.fillText(label, width - 4, 12 * (index + 1));
  });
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
  const middleS = focusS !== null && placeOf(focusS) >= 0 && placeOf(focusS) <= 1 ? focusS : startS + spanS / 2;
  const wantedS = Math.max(NARROWEST_S, spanS * factor);
  moveTo(middleS - wantedS / 2, wantedS);
}

$("zoom-in").onclick = () => zoom(1 / 3);
$("zoom-out").onclick = () => zoom(3);
$("pan").oninput = () => moveTo($("pan").valueAsNumber, spanS);
$("pan").onkeydown = (event) => {
  if (!ARROWS[event.key]) return;
  event.preventDefault();
  moveTo(startS + (ARROWS[event.key] * spanS) / 4, spanS);
};
$("channel").onchange = handler(() => {
  const { paused, currentTime } = $("player");
  moveTo(startS, spanS);
  return paused ? cue(currentTime) : play(currentTime, stopS);
});
$("timeline").onclick = handler(({ offsetX, target }) => {
  const timeS = startS + (offsetX / target.clientWidth) * spanS;
  const event = target.id === "track" && shown.result.events.findLast((e) => e.start_s <= timeS && timeS <= e.end_s);
  focusS = timeS;
  return event ? playEvent(event) : play(timeS, Infinity);
});
$("player").ontimeupdate = ({ target: player }) => {
  if (player.currentTime >= stopS) {
    stopS = Infinity;
    player.pause();
  } else if (!player.paused && stopS === Infinity && placeOf(player.currentTime) > 1) moveTo(player.currentTime, spanS);
};
addEventListener("resize", () => shown && moveTo(startS, spanS));
followPlayer(placeOf);
