// Where recordings come from: dropped files and folders, and the microphone.

import { $, clock } from "./common.js";

const AUDIO =
  /\.(wave?|bwf|rf64|w64|flac|aif[fc]?|caf|au|snd|sph|wv|mp[34]|aac|m4a|3g[pa]|og[ga]|opus|web[ma]|mka|ts|amr|wma)$/i;
const METER_MS = 100;

let stop = null; // of the recording that is under way, or about to be

/** Call it while the event lasts. Of a folder, only the audio is taken. */
export async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return [...files];
  const found = (await Promise.all(entries.map(filesUnder))).flat();
  if (!found.length) throw new Error("There is no audio file in that folder.");
  return found.sort((one, other) => one.path.localeCompare(other.path));
}

async function filesUnder(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    if (!AUDIO.test(entry.name)) return [];
    return [Object.assign(await new Promise(entry.file.bind(entry)), { path: entry.fullPath.slice(1) })];
  }
  const reader = entry.createReader();
  const found = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) found.push(...batch);
  return (await Promise.all(found.map(filesUnder))).flat();
}

/** Whether there was a recording to stop. */
export function stopRecording() {
  const wasOn = Boolean(stop);
  stop?.();
  return wasOn;
}

/** Gives the recording once it is stopped, or null if that was before it began. */
export async function record() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on HTTPS or on localhost.");
  let isStopped = false;
  const stopped = new Promise((resolve) => (stop = resolve)).then(() => (isStopped = true));
  $("record").textContent = "Stop and score";
  let stream = null;
  try {
    // A browser's speech processing would change what is scored.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    stream = await navigator.mediaDevices.getUserMedia({ audio });
    return isStopped ? null : await recordUntil(stream, stopped);
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    stop = null;
    $("record").textContent = "Record";
  }
}

async function recordUntil(stream, stopped) {
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => (recorder.ondataavailable = resolve));
  const hideMeter = showMeter(stream);
  recorder.start();
  await Promise.race([stopped, recorded]); // the microphone may be unplugged
  recorder.stop();
  hideMeter();
  const { data } = await recorded;
  return data.size ? new File([data], "microphone", { type: data.type }) : null;
}

function showMeter(stream) {
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  context.createMediaStreamSource(stream).connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  const began = performance.now();
  const update = () => {
    analyser.getFloatTimeDomainData(samples);
    $("level").value = 20 * Math.log10(Math.max(1e-6, ...samples.map(Math.abs)));
    $("elapsed").value = clock((performance.now() - began) / 1000);
  };
  const timer = setInterval(update, METER_MS);
  update();
  $("recording").hidden = false;
  return () => {
    clearInterval(timer);
    context.close();
    $("recording").hidden = true;
  };
}
