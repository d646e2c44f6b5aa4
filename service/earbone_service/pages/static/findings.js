// A result in words and bars.

import { $, classColour, clock, element, handler, scoreText } from "./common.js";
import { playEvent } from "./timeline.js";

const MOST_EVENTS = 1000;

export function scaleOf({ target }) {
  return target.kind === "value" ? [target.lowest, target.highest] : [0, 1];
}

/** What no threshold changes. */
export function showFacts(name, result, bundle) {
  const { duration_s: durationS, sample_rate: rate } = result.audio;
  $("name").textContent = `${name} · ${clock(durationS, 1)} · ${rate / 1000} kHz`;
  $("notices").replaceChildren(...result.notices.map(({ message }) => element("p", { className: "notice" }, message)));
  for (const button of $("exports").querySelectorAll("button")) {
    button.hidden = bundle.scope !== "events" && button.value !== "csv";
  }
  const classes = Object.keys(result.probabilities ?? {});
  $("legend").replaceChildren(...classes.map((label) => inClassColour(element("span", {}, label), result, label)));
}

export function showFindings(result, bundle) {
  const { task, label, score, threshold, thresholds, events, channels, subsystems } = result;
  const scale = scaleOf(bundle);
  $("verdict").textContent = label === null ? `${task} ${score.toFixed(1)}` : label;
  const count = `${events.length} event${events.length === 1 ? "" : "s"}`;
  $("findings").textContent = bundle.scope === "events" ? count : "The whole clip";
  const overall = Object.entries(result.probabilities ?? { [nameOfScore(bundle)]: score });
  $("whole").replaceChildren(...overall.map(([name, value]) => bar(name, value, scale, thresholds?.[name] ?? threshold)));
  const buttons = events.slice(0, MOST_EVENTS).map((event) => eventButton(event, result));
  $("events").replaceChildren(...buttons, events.length > MOST_EVENTS ? "The exports have the later events too." : "");
  $("channels").replaceChildren(...channels.map((own) => bar(`Channel ${own.channel}`, own.score, scale, threshold)));
  const weighted = ([name, own]) => bar(`${name}, weight ${own.weight.toFixed(2)}`, own.score, scale);
  $("subsystems").replaceChildren(...Object.entries(subsystems).map(weighted));
}

function inClassColour(made, result, label) {
  made.style.borderLeftColor = classColour(result, label) ?? "";
  return made;
}

function bar(name, score, [lowest, highest], threshold = null) {
  const filled = element("progress", { value: score === null ? 0 : (score - lowest) / (highest - lowest), ariaLabel: name });
  const figure = element("b", {}, score === null ? "no sound" : scoreText(score, threshold));
  return element("div", { className: "bar" }, element("span", {}, name), figure, filled);
}

function nameOfScore({ scope, target: { kind, labels, lowest, highest } }) {
  if (kind === "value") return `On a scale of ${lowest} to ${highest}`;
  return `${scope === "events" ? "Best score" : "Score"} for ${labels[1]}`;
}

function eventButton(event, result) {
  const score = scoreText(event.score, result.thresholds?.[event.label] ?? result.threshold);
  const text = `▶ ${clock(event.start_s)} to ${clock(event.end_s)} · ${event.label} ${score} · channel ${event.channel}`;
  return inClassColour(element("button", { onclick: handler(() => playEvent(event)) }, text), result, event.label);
}
