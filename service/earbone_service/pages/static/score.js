// The page at /: takes recordings, and shows the result of one.

import { $, element, handler, say, scoreText } from "./common.js";
import { scaleOf, showFacts, showFindings } from "./findings.js";
import { droppedFiles, record, stopRecording } from "./inputs.js";
import { Held, ask, setKey, thresholdQuery, upload } from "./service.js";
import { hideView, showResult, showView } from "./timeline.js";

const USUAL_TASKS = ["orca", "cold", "sleepiness"];
const SUFFIXES = { raven: ".selections.txt", audacity: ".labels.txt", csv: ".csv" };
const THRESHOLD_PATIENCE_MS = 10000;

const chosenThresholds = new Map(); // by task: those that the user has moved, by class
let entries = []; // for each recording its file, its button in the list, and whether it was scored
let current = null; // the entry that is shown, or about to be
let scored = null; // of that one: task, version, name, bundle, held, thresholds, and the scores that the server needs back
let working = new AbortController();
let thresholding = new AbortController();

async function start(key = "") {
  setKey(key);
  try {
    const ready = (await (await ask("models")).json()).tasks.map(({ task }) => task);
    const names = [...new Set([...USUAL_TASKS, ...ready])];
    $("task").replaceChildren(...names.map((name) => new Option(ready.includes(name) ? name : `${name} (no bundle)`, name)));
  } catch (error) {
    if (error.status !== 401) throw error;
    $("unlock").hidden = false;
    $("key").focus();
    return say(key ? "That is not this service's key." : "This service needs its API key.", Boolean(key));
  }
  $("unlock").hidden = true;
  $("inputs").hidden = false;
  await take([]);
}

function take(files) {
  entries = files.map((file) => {
    const entry = { file, name: file.path ?? file.name, isScored: false };
    entry.button = element("button", { onclick: handler(() => work(entry)) }, entry.name);
    return entry;
  });
  $("files").replaceChildren(...entries.map((entry) => entry.button));
  $("files").hidden = entries.length < 2;
  return work(entries[0]);
}

/** Shows the task's model and this entry, and then scores the others for the list. */
async function work(wanted) {
  working.abort();
  const { signal } = (working = new AbortController());
  current = wanted;
  clear();
  for (const entry of entries) entry.button.ariaCurrent = entry === wanted;
  const model = await loadModel($("task").value, signal);
  if (wanted) await attempt(wanted, () => show(wanted, model, signal), signal);
  for (const entry of entries.filter((own) => !own.isScored)) {
    await attempt(entry, () => send(`predict/${model.task}`, entry, model, signal), signal);
  }
}

function clear() {
  thresholding.abort();
  scored?.held.end();
  scored = null;
  hideView();
  say("");
  $("result").hidden = $("work").hidden = true;
}

async function loadModel(task, signal) {
  $("about").hidden = true;
  $("model").textContent = "";
  const { bundle, failure } = await (await ask(`models/${task}`, { signal })).json();
  if (!bundle) throw new Error(failure.message);
  const setup = await (await ask(`page/${task}/setup`, { signal })).json();
  $("model").textContent = `${task} ${bundle.version}`;
  $("card").innerHTML = setup.card; // the service has escaped the card's own text
  $("about").hidden = false;
  return { task, bundle, setup };
}

/** One recording's failure stops no other. */
async function attempt(entry, score, signal) {
  try {
    const { score: best, threshold } = await score();
    entry.button.textContent = `${entry.name} · score ${scoreText(best, threshold)}`;
  } catch (error) {
    signal.throwIfAborted();
    entry.button.textContent = `${entry.name} · ${error.message}`;
    if (entry === current) say(`${entry.name}: ${error.message}`, true);
  }
  entry.isScored = true;
}

async function send(route, { file, name }, { task, setup }, signal) {
  if (file.size > setup.most_bytes) throw new Error(setup.too_large);
  const onProgress = (share) => {
    $("doing").textContent = share < 1 ? `Sending ${name}: ${Math.floor(100 * share)}%` : `Scoring ${name}…`;
    $("sent").value = share;
  };
  onProgress(0);
  $("work").hidden = false;
  try {
    return await upload(`${route}?${thresholdQuery(chosenThresholds.get(task) ?? [])}`, file, signal, onProgress);
  } finally {
    if (!signal.aborted) $("work").hidden = true;
  }
}

async function show(entry, model, signal) {
  const { task, bundle } = model;
  const view = (until) => send(`page/${task}/view`, entry, model, until);
  const { result, scores, lease } = await view(signal);
  const held = new Held(lease, async () => (await view(working.signal)).lease);
  const thresholds = new Map(Object.entries(result.thresholds ?? {}));
  if (bundle.threshold !== null) thresholds.set(bundle.target.labels[1], result.threshold);
  scored = { task, version: result.version, name: entry.file.name, bundle, held, thresholds, body: new Blob([JSON.stringify(scores)]) };
  $("result").hidden = false;
  $("thresholding").hidden = !thresholds.size;
  $("threshold-class").hidden = thresholds.size < 2;
  $("threshold-class").replaceChildren(...[...thresholds.keys()].map((label) => new Option(label, label)));
  showThreshold();
  showFacts(entry.name, result, bundle);
  showView(result, scaleOf(bundle), held);
  showFindings(result, bundle);
  return result;
}

/** The figure is always that of the events and the exports. */
function showThreshold() {
  $("threshold").value = $("threshold-value").value = scored.thresholds.get($("threshold-class").value) ?? "";
}

async function moveThreshold() {
  thresholding.abort();
  const { signal } = (thresholding = new AbortController());
  const moved = [$("threshold-class").value, $("threshold").valueAsNumber];
  const thresholds = new Map([...scored.thresholds, moved]);
  try {
    const response = await resultAs("json", thresholds, AbortSignal.any([signal, AbortSignal.timeout(THRESHOLD_PATIENCE_MS)]));
    const result = await response.json();
    scored.thresholds = thresholds;
    chosenThresholds.set(scored.task, new Map([...(chosenThresholds.get(scored.task) ?? []), moved]));
    showResult(result);
    showFindings(result, scored.bundle);
    say("");
  } catch (error) {
    signal.throwIfAborted();
    say(`The threshold stays as it was. ${error.message}`, true);
  }
  showThreshold();
}

function resultAs(format, thresholds, signal) {
  const body = new FormData();
  body.append("file", scored.body, scored.name);
  const query = `version=${scored.version}&format=${format}&${thresholdQuery(thresholds)}`;
  return ask(`page/${scored.task}/result?${query}`, { method: "POST", body, signal });
}

$("unlock").onsubmit = handler((event) => {
  event.preventDefault();
  return start($("key").value.trim());
});
$("task").onchange = handler(() => {
  stopRecording();
  for (const entry of entries) Object.assign(entry, { isScored: false }).button.textContent = entry.name;
  return work(current);
});
$("choose").onclick = () => $("file").click();
$("file").onchange = handler(({ target }) => {
  const files = [...target.files];
  target.value = "";
  return files.length && take(files);
});
$("record").onclick = handler(async () => {
  const file = stopRecording() ? null : await record();
  if (file) await take([file]);
});
$("cancel").onclick = () => {
  working.abort();
  working = new AbortController();
  $("work").hidden = true;
  say("Cancelled.");
};
$("threshold-class").onchange = showThreshold;
$("threshold").oninput = handler(moveThreshold);
$("exports").onclick = handler(async ({ target: { value: format } }) => {
  if (!format) return;
  const download = scored.name.replace(/\.\w+$/, "") + SUFFIXES[format];
  const href = URL.createObjectURL(await (await resultAs(format, scored.thresholds)).blob());
  element("a", { href, download }).click();
});
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, handler(async (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop" && !$("inputs").hidden && event.dataTransfer.files.length) await take(await droppedFiles(event.dataTransfer));
  }));
}
addEventListener("pagehide", () => scored?.held.end());
handler(start)();
