// The review page: one item or a grid of them, and a key for each answer.

import { $, element, handler, request, say } from "./common.js";
import { play, showGrid, showOne, whenOf } from "./excerpts.js";

const KEYS = { y: "yes", n: "no", u: "unsure", s: "skip", z: "undo", l: "like", g: "grid", p: "replay", " ": "replay" };
const PREFETCHED = 2;
const GRID_SIZE = 12;
const LABELS_OF_A_PAGE = 50;
const LEAST_BETWEEN_ANSWERS_MS = 500;
const LEAST_SHOWN_MS = 150;

const token = location.hash.slice(1);
/** What this tab remembers over a reload. `actions` are what it can undo. */
const tab = {
  order: "score", like: null, isGrid: false, tag: "", skipped: [], actions: [],
  ...JSON.parse(sessionStorage.getItem(token)),
};
let progress = null;
let shown = []; // items, each with its `number`, or one that has the `stored` label
let fetched = new Map(); // item number -> promise
let listed = LABELS_OF_A_PAGE;
let turn = 0; // of the latest request to show something
let isLoading = false;
let answerableAt = 0;

async function api(route, method = "GET", body = undefined) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${route}`, token, options)).json();
}

function remember() {
  sessionStorage.setItem(token, JSON.stringify(tab));
}

/** Runs `load`, and shows what it gives, unless something else was asked for meanwhile. */
async function showLoaded(load, news = "") {
  const own = ++turn;
  isLoading = true;
  remember();
  $("player").pause();
  const slow = setTimeout(() => own === turn && show([], "Loading…"), 300);
  try {
    const { items, message } = await load();
    if (own === turn) show(items, [news, message].filter(Boolean).join(" "));
  } catch (error) {
    if (own === turn) show([], "");
    throw error;
  } finally {
    clearTimeout(slow);
    if (own === turn) isLoading = false;
  }
}

function show(items, message) {
  shown = items;
  const [first] = audible();
  say(message, items.some((item) => item.error));
  $("item").hidden = !first;
  if (!first) return;
  answerableAt = Math.max(answerableAt, performance.now() + LEAST_SHOWN_MS);
  const earlier = first.stored ? ` It is labelled ${first.stored.verdict}.` : "";
  $("question").textContent = `Is there ${first.label} in ${isGridShown() ? "each ticked box" : "the box"}?${earlier}`;
  $("tag").value = first.stored?.tag ?? tab.tag;
  $("like").disabled = !first.flagged || Boolean(first.stored);
  draw();
  if (!isGridShown()) play(first);
}

function audible() {
  return shown.filter((item) => !item.error);
}

function isGridShown() {
  return tab.isGrid && !shown[0]?.stored;
}

function draw() {
  const items = audible();
  $("timeline").hidden = isGridShown();
  $("tiles").replaceChildren();
  $("name").textContent = isGridShown() ? "Click a picture to hear it. Untick those that differ." : items[0]?.file;
  if (isGridShown()) showGrid(items, progress.thresholds);
  else if (items.length) showOne(items[0], progress.thresholds[items[0].label]);
}

/** Shows the items with these numbers, or else the first that are waiting. */
function advance(news = "", wanted = []) {
  return showLoaded(async () => {
    const size = tab.isGrid ? GRID_SIZE : 1;
    const query = new URLSearchParams({ order: tab.order, count: size + (tab.isGrid ? GRID_SIZE : PREFETCHED) });
    if (tab.like !== null) query.set("like", tab.like);
    for (const number of tab.skipped) query.append("skip", number);
    const [next] = await Promise.all([api(`queue?${query}`), listLabels()]);
    const hasChanged = progress && JSON.stringify(next.thresholds) !== JSON.stringify(progress.thresholds);
    const change = hasChanged || (progress && next.events !== progress.events) ? "The scan has changed. " : "";
    showProgress(next);
    const numbers = [...new Set([...wanted, ...next.queue])];
    fetched = new Map(numbers.map((number) => [number, fetched.get(number) ?? fetchItem(number)]));
    const loaded = await Promise.all(numbers.slice(0, size).map(loadItem));
    const items = loaded.filter((item) => item.error || item.label === loaded.find((one) => !one.error).label);
    return { items, message: change + messageFor(items) };
  }, news);
}

function fetchItem(number) {
  return api(`items/${number}`).then((item) => ({ ...item, number }), (error) => ({ error, number }));
}

/** One that failed ahead of its turn is tried again. */
async function loadItem(number) {
  const item = await fetched.get(number);
  return item.error ? fetchItem(number) : item;
}

function messageFor(items) {
  const failed = items.find((item) => item.error);
  if (failed) return `${failed.error.message} Press S to skip it.`;
  if (items.length) return "";
  return `Nothing is left in this order.${tab.skipped.length ? " Press S to return to those that you skipped." : ""}`;
}

function showProgress(next) {
  progress = next;
  const { yes = 0, no = 0, unsure = 0 } = next.verdicts;
  const thresholds = Object.entries(next.thresholds).map(([label, threshold]) => `${label} ${threshold}`);
  $("model").textContent = `${next.model} · threshold ${thresholds.join(", ")}`;
  $("counts").textContent = `${yes + no + unsure} of ${next.events} events: ${yes} yes, ${no} no, ${unsure} unsure`;
  $("progress").value = (yes + no + unsure) / (next.events || 1);
  $("misses").textContent = next.misses;
  $("table").textContent = `Each label is saved at once, in ${next.table}`;
  $("order").value = tab.order;
  $("grid").ariaPressed = tab.isGrid;
}

async function listLabels() {
  const query = new URLSearchParams({ count: listed + 1 });
  if ($("filter").value) query.set("verdict", $("filter").value);
  const labels = await api(`labels?${query}`);
  $("older").hidden = labels.length <= listed;
  $("labels").replaceChildren(...labels.slice(0, listed).map(labelButton));
}

function labelButton(label) {
  const text = [`${label.label}: ${label.verdict}`, label.tag, whenOf(label), label.file].filter(Boolean).join(" · ");
  const load = async () => ({ items: [{ ...(await api(`labels/${label.id}`)), stored: label }] });
  return element("button", { onclick: handler(() => showLoaded(load).then(() => scrollTo(0, 0))) }, text);
}

/** Keys that are pressed while the next item loads are dropped, so that nothing is labelled unseen. */
function unlessLoading(work) {
  return handler(async () => {
    if (isLoading) return;
    isLoading = true;
    try {
      await work();
    } finally {
      isLoading = false;
    }
  });
}

async function answer(verdict) {
  const items = audible().filter((item) => !isGridShown() || item.ticked);
  if (!items.length || performance.now() < answerableAt) return;
  answerableAt = performance.now() + LEAST_BETWEEN_ANSWERS_MS;
  const tag = $("tag").value;
  const { stored } = items[0];
  if (stored) {
    await api(`labels/${stored.id}`, "PUT", { verdict, tag });
    tab.actions.push({ text: `the change to ${verdict} at ${whenOf(stored)}`, stored });
    return advance(`Changed to ${verdict}.`);
  }
  const numbers = items.map((item) => item.number);
  const verdicts = Object.fromEntries(numbers.map((number) => [number, verdict]));
  const ids = await api("labels", "POST", { verdicts, tag }).catch(async (error) => {
    if (error.status === 422) await advance();
    throw error;
  });
  const skipped = shown.filter((item) => !items.includes(item)).map((item) => item.number);
  const where = items.length > 1 ? `on ${items.length} items` : `at ${whenOf(items[0])}`;
  tab.skipped.push(...skipped);
  tab.actions.push({ text: `the ${verdict} ${where}`, ids, numbers, skipped });
  await advance();
}

async function skip() {
  const numbers = shown.filter((item) => !item.stored).map((item) => item.number);
  if (numbers.length) tab.actions.push({ text: "the skip", numbers, skipped: numbers });
  tab.skipped = shown.length ? [...tab.skipped, ...numbers] : [];
  await advance();
}

async function undo() {
  if (!tab.actions.length) return say("This tab has nothing to undo. To change an earlier label, choose it below.");
  const { text, stored, ids = [], numbers = [], skipped = [] } = tab.actions.at(-1);
  if (stored) await api(`labels/${stored.id}`, "PUT", { verdict: stored.verdict, tag: stored.tag });
  for (const id of ids) await api(`labels/${id}`, "DELETE");
  tab.actions.pop();
  tab.skipped = tab.skipped.filter((number) => !skipped.includes(number));
  await advance(`Took back ${text}.`, numbers);
}

function reorder(order) {
  Object.assign(tab, { order, like: audible()[0]?.number ?? tab.like });
  return advance();
}

for (const verdict of ["yes", "no", "unsure"]) $(verdict).onclick = unlessLoading(() => answer(verdict));
$("skip").onclick = unlessLoading(skip);
$("undo").onclick = unlessLoading(undo);
$("like").onclick = handler(() => reorder("likeness"));
$("order").onchange = handler(() => {
  $("order").blur();
  return reorder($("order").value);
});
$("grid").onclick = handler(() => {
  tab.isGrid = !tab.isGrid;
  return advance();
});
$("replay").onclick = () => audible().length && play(audible()[0]);
$("filter").onchange = handler(listLabels);
$("older").onclick = handler(() => {
  listed *= 4;
  return listLabels();
});
$("tag").oninput = () => {
  if (!shown[0]?.stored) tab.tag = $("tag").value;
  remember();
};

// A button that kept the focus after a click would be pressed again by the space bar.
addEventListener("click", (event) => event.detail && event.target.closest("button, [type=checkbox]")?.blur());
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isOnControl = key === " " && event.target !== document.body;
  if (event.target === $("tag")) {
    if (key === "enter" || key === "escape") $("tag").blur();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || isOnControl) && (key === "t" || KEYS[key])) {
    event.preventDefault();
    if (key === "t") $("tag").select();
    else if (!event.repeat) $(KEYS[key]).click();
  }
});
addEventListener("resize", draw);
addEventListener("hashchange", () => location.reload());
$("order").value = tab.order;
handler(advance)();
