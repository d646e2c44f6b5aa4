// The page at /: takes a recording, and shows its result.

import { $, classColour, clock, element, handler, request, say, setSound } from "./common.js";
import { play, showResult, showView } from "./timeline.js";

const USUAL_TASKS = ["orca", "cold", "sleepiness"];
const SUFFIXES = { raven: ".selections.txt", audacity: ".labels.txt", csv: ".csv" };
const MOST_EVENTS = 1000;

let [key, bundle, recording, recorder] = ["", null, null, null];
let scored = null; // task, version, name, and the scores that the server needs back
let thresholds = new Map(); // by class, as the user has set them
let [scoring, thresholding] = [new AbortController(), new AbortController()];

async function loadTasks() {
  const { tasks } = await (await request("models", key)).json();
  const ready = tasks.map(({ task }) => task);
  const names = [...new Set([...USUAL_TASKS, ...ready])];
  $("task").replaceChildren(...names.map((name) => new Option(ready.includes(name) ? name : `${name} (no bundle)`, name)));
  [$("unlock").hidden, $("inputs").hidden] = [true, false];
  await chooseTask();
}

async function start() {
  try {
    await loadTasks();
  } catch (error) {
    if (error.status !== 401) throw error;
    $("unlock").hidden = false;
    $("key").focus();
    say(key ? "That is not this service's key." : "This service needs its API key.", Boolean(key));
  }
}

/** Shows the task's model, and scores the recording if there is one. */
async function chooseTask() {
  scoring.abort();
  thresholding.abort();
  $("player").pause();
  const [task, { signal }] = [$("task").value, (scoring = new AbortController())];
  $("result").hidden = $("about").hidden = $("choose").disabled = $("record").disabled = true;
  $("model").textContent = "";
  const info = await (await request(`models/${task}`, key, { signal })).json();
  if (!(bundle = info.bundle)) throw new Error(info.failure.message);
  $("model").textContent = `${task} ${bundle.version}`;
  $("card").textContent = await (await request(`page/${task}/card`, key, { signal })).text();
  $("about").hidden = $("choose").disabled = $("record").disabled = false;
  say(recording ? `Scoring ${recording.name}…` : "");
  if (recording) await score(task, recording, signal);
}

async function score(task, file, signal) {
  const view = await (await request(`page/${task}/view`, key, { method: "POST", body: file, signal })).json();
  const { result, scores } = view;
  scored = { task, version: result.version, name: file.name, body: new Blob([JSON.stringify(scores)]) };
  say("");
  setSound(file);
  $("result").hidden = false;
  $("unplayable").hidden = true;
  const { duration_s: durationS, sample_rate: rate } = result.audio;
  $("name").textContent = `${file.name} · ${clock(durationS, 1)} · ${rate / 1000} kHz`;
  $("notices").replaceChildren(...result.notices.map(({ message }) => element("p", { className: "notice" }, message)));
  for (const button of $("exports").querySelectorAll("button")) {
    button.hidden = bundle.scope !== "events" && button.value !== "csv";
  }
  const classes = Object.keys(result.probabilities ?? {});
  $("legend").replaceChildren(...classes.map((label) => inClassColour(element("span", {}, label), result, label)));
  resetThresholds(result);
  showView(view, scale());
  showFindings(result);
}

function inClassColour(made, result, label) {
  made.style.borderLeftColor = classColour(result, label) ?? "";
  return made;
}

function resetThresholds(result) {
  thresholds = new Map(Object.entries(result.thresholds ?? {}));
  if (bundle.threshold !== null) thresholds.set(bundle.target.labels[1], result.threshold);
  $("thresholding").hidden = !thresholds.size;
  $("threshold-class").hidden = thresholds.size < 2;
  $("threshold-class").replaceChildren(...[...thresholds.keys()].map((label) => new Option(label, label)));
  showThreshold();
}

function showThreshold() {
  const threshold = thresholds.get($("threshold-class").value) ?? "";
  $("threshold").value = threshold;
  $("threshold-value").value = threshold;
}

const scale = () => (bundle.target.kind === "value" ? [bundle.target.lowest, bundle.target.highest] : [0, 1]);

function bar(name, score) {
  const [lowest, highest] = scale();
  const filled = element("progress", { value: score === null ? 0 : (score - lowest) / (highest - lowest), ariaLabel: name });
  const figure = element("b", {}, score === null ? "no sound" : score.toFixed(2));
  return element("div", { className: "bar" }, element("span", {}, name), figure, filled);
}

function showFindings(result) {
  const { task, label, score, events, channels, subsystems } = result;
  $("verdict").textContent = label === null ? `${task} ${score.toFixed(1)}` : label;
  const count = `${events.length} event${events.length === 1 ? "" : "s"}`;
  $("findings").textContent = bundle.scope === "events" ? count : "The whole clip";
  const overall = result.probabilities ?? { [nameOfScore()]: score };
  $("whole").replaceChildren(...Object.entries(overall).map(([name, value]) => bar(name, value)));
  const buttons = events.slice(0, MOST_EVENTS).map((event) => eventButton(event, result));
  $("events").replaceChildren(...buttons, events.length > MOST_EVENTS ? "The exports have the later events too." : "");
  $("channels").replaceChildren(...channels.map(({ channel, score }) => bar(`Channel ${channel}`, score)));
  const weighted = ([name, { weight, score }]) => bar(`${name}, weight ${weight.toFixed(2)}`, score);
  $("subsystems").replaceChildren(...Object.entries(subsystems).map(weighted));
}

function nameOfScore() {
  const { kind, labels, lowest, highest } = bundle.target;
  if (kind === "value") return `On a scale of ${lowest} to ${highest}`;
  return `${bundle.scope === "events" ? "Best score" : "Score"} for ${labels[1]}`;
}

function eventButton({ start_s: fromS, end_s: toS, score, channel, label }, result) {
  const text = `▶ ${clock(fromS)} to ${clock(toS)} · ${label} ${score.toFixed(2)} · channel ${channel}`;
  return inClassColour(element("button", { onclick: () => play(fromS, toS) }, text), result, label);
}

function resultAs(format, signal) {
  const body = new FormData();
  body.append("file", scored.body, scored.name);
  const query = new URLSearchParams({ version: scored.version, format });
  for (const [label, threshold] of thresholds) query.append("threshold", `${label}=${threshold}`);
  return request(`page/${scored.task}/result?${query}`, key, { method: "POST", body, signal });
}

const take = handler(async (file) => {
  recording = file ?? recording;
  await chooseTask();
});

async function record() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on HTTPS or on localhost.");
  // A browser's speech processing would change what is scored.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  recorder = new MediaRecorder(await navigator.mediaDevices.getUserMedia({ audio }));
  recorder.ondataavailable = ({ data, target }) => {
    for (const track of target.stream.getTracks()) track.stop();
    [recorder, $("record").textContent] = [null, "Record"];
    take(new File([data], "microphone", { type: data.type }));
  };
  recorder.start();
  $("record").textContent = "Stop and score";
}

$("unlock").onsubmit = handler(async (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  await start();
});
$("task").onchange = handler(chooseTask);
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = "";
};
$("record").onclick = handler(() => (recorder ? recorder.stop() : record()));
$("player").onerror = () => ($("unplayable").hidden = false);
$("threshold-class").onchange = showThreshold;
$("threshold").oninput = handler(async () => {
  thresholds.set($("threshold-class").value, $("threshold").valueAsNumber);
  showThreshold();
  thresholding.abort();
  thresholding = new AbortController();
  const result = await (await resultAs("json", thresholding.signal)).json();
  showResult(result);
  showFindings(result);
});
$("exports").onclick = handler(async ({ target: { value: format } }) => {
  if (!format) return;
  const href = URL.createObjectURL(await (await resultAs(format)).blob());
  element("a", { href, download: scored.name.replace(/\.\w+$/, "") + SUFFIXES[format] }).click();
});
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop" && !$("inputs").hidden) take(event.dataTransfer.files[0]);
  });
}
handler(start)();
