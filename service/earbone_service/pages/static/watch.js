// The dashboard: each site's state and last day, and its recent events to hear and to judge.

import { $, element, handler, request, say, scoreText, surface } from "./common.js";
import { play, showOne } from "./excerpts.js";

const REFRESH_MS = 5000;
const VERDICTS = { yes: "confirmed", no: "rejected", unsure: "unsure" };
const EFFORT_HEIGHT = 8;

let key = sessionStorage.getItem("key");
let chosen = null; // the route of the event that is open
let drawn = ""; // the overview as it was last drawn

async function api(route, body) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${route}`, key, body ? posting : {})).json();
}

function localTime(timestamp) {
  return new Date(1000 * timestamp).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });
}

async function refresh() {
  const overview = await api("sites").catch((error) => {
    $("unlock").hidden = error.status !== 401;
    $("summary").textContent = "Not up to date";
    if (error.status === 401) error.message = key ? "That is not this dashboard's key." : "Enter the dashboard's key.";
    drawn = "";
    throw error;
  });
  if (JSON.stringify(overview) === drawn) return;
  drawn = JSON.stringify(overview);
  const { sites, alerts_waiting: waiting, alerts_failure: failure } = overview;
  $("unlock").hidden = true;
  $("summary").textContent = `${sites.filter((site) => site.state === "listening").length} of ${sites.length} sites are heard`;
  say(waiting && failure ? `${waiting} alerts wait to be delivered: ${failure}` : "", true);
  if (!$("sites").children.length) $("sites").append(...sites.map(emptyPanel));
  sites.forEach(showSite);
}

function emptyPanel({ name }) {
  const day = element("canvas", { className: "day", role: "img", ariaLabel: "The last day's scores and effort" });
  const lines = [element("p", { className: "row" }), element("p", { className: "soft name" })];
  return element("section", { id: `site-${name}`, className: "panel stack" }, ...lines, day, element("div", { className: "list" }));
}

/** Its panel is kept, so that its list keeps its place. */
function showSite(site) {
  const [title, note, day, list] = $(`site-${site.name}`).children;
  title.replaceChildren(element("strong", {}, site.name), element("span", { className: `push state ${site.state}` }, site.state));
  const heard = site.heard_until ? `Heard until ${localTime(site.heard_until)}.` : "Nothing has been heard yet.";
  note.textContent = site.reason ? `${heard} Now ${site.reason}.` : heard;
  drawDay(day, site);
  const events = JSON.stringify(site.events);
  if (list.dataset.events !== events) list.replaceChildren(...site.events.map((event) => eventButton(site, event)));
  list.dataset.events = events;
}

function drawDay(canvas, { day, day_end: end, thresholds }) {
  const { pen, width, height } = surface(canvas);
  const floor = height - EFFORT_HEIGHT - 16;
  const step = width / day.length;
  const threshold = Math.min(...Object.values(thresholds));
  day.forEach((bin, index) => {
    const [score, effort] = bin ?? [0, 0];
    pen.fillStyle = score >= threshold ? "#f2a33c" : "#9bb4bf";
    pen.fillRect(index * step, floor, step + 0.3, -score * floor);
    pen.fillStyle = "#d5dadd";
    pen.fillRect(index * step, floor + 2, step + 0.3, EFFORT_HEIGHT);
    pen.fillStyle = "#0b5a7a";
    pen.fillRect(index * step, floor + 2, step + 0.3, effort * EFFORT_HEIGHT);
  });
  pen.fillStyle = "#55686f";
  pen.fillRect(0, (1 - threshold) * floor, width, 0.5);
  pen.fillText("A day ago: best scores, and effort below", 0, height - 2);
  pen.textAlign = "right";
  pen.fillText(new Date(1000 * end).toLocaleTimeString([], { timeStyle: "short" }), width, height - 2);
}

function eventButton(site, event) {
  const threshold = site.thresholds[event.label];
  const text = [localTime(event.start), `${event.label} ${scoreText(event.score, threshold)}`, VERDICTS[event.verdict]];
  const query = new URLSearchParams({ label: event.label, moment: (event.start + event.end) / 2 });
  const open = async () => {
    const route = `sites/${site.name}/event?${query}`;
    const item = await api(route);
    chosen = route;
    $("item").hidden = false;
    $("question").textContent = `Is there ${item.label} at ${site.name}?`;
    showOne(item, threshold);
    play(item);
    scrollTo(0, 0);
  };
  return element("button", { onclick: handler(open) }, text.filter(Boolean).join(" · "));
}

function close() {
  $("item").hidden = true;
  $("player").pause();
}

for (const verdict of ["yes", "no"]) {
  $(verdict).onclick = handler(async () => {
    await api(chosen, { verdict });
    close();
    await refresh();
  });
}
$("close").onclick = close;
$("unlock").onsubmit = handler(async (event) => {
  event.preventDefault();
  key = $("key").value;
  sessionStorage.setItem("key", key);
  await refresh();
});
addEventListener("resize", () => drawn && JSON.parse(drawn).sites.forEach(showSite));
setInterval(handler(() => $("unlock").hidden && refresh()), REFRESH_MS);
handler(refresh)();
